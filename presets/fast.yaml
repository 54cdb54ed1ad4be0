# For quick experiments: no networks, short slates and one ranker.
next_item.use.retrievers: [transitions, vstan, repurchase, best_sellers]
next_item.use.blends: []
next_item.use.features: [retrievers, relative, item, recency, session, content, repeats, repurchase, user, trend, kept, numbers]
next_item.use.trees: [fast_listwise]
next_item.use.networks: []
next_item.use.stacked: []
next_item.refit: true
next_item.prepare.history_days: auto
next_item.prepare.max_training_queries: 25000
next_item.candidates.propose: {transitions: 100, vstan: 100, repurchase: 100, best_sellers: 100}
next_item.candidates.keep: 25
next_item.ensemble.method: score
next_item.ensemble.weights: {}
