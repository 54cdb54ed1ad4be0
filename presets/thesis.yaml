# Kraus 2023 as written: three months of history, four retrievers at 200 each, 33 features,
# and two five-fold LightGBM rankers averaged by rank. All ten retrievers are also scored alone.
next_item.use.retrievers: [popularity, content, item_knn, user_knn, rating_similarity, item_cf, swing, word2vec, als]
next_item.use.blends: [similarity_ensemble]
next_item.use.features: [shares, item, session, content]
next_item.use.trees: [thesis_pointwise, thesis_listwise]
next_item.use.networks: []
next_item.use.stacked: []
next_item.refit: true
next_item.prepare.history_days: 92
next_item.prepare.window_share: 0.25
next_item.prepare.window_queries: null
next_item.prepare.max_training_queries: 100000  # More than a month of the official data holds.
next_item.prepare.max_validation_queries: 100000
next_item.retrievers.content.neighbours: 1000
next_item.candidates.propose: {item_knn: 200, content: 200, popularity: 200, similarity_ensemble: 200}
next_item.candidates.keep: 800
next_item.ensemble.method: rank
next_item.ensemble.weights: {thesis_pointwise: 0.65, thesis_listwise: 0.35}
