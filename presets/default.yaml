# The kit's own best settings. Also undoes every other preset.
shown_list.use.features: [session, item_in_session, item_across_sessions, whole_list]
shown_list.use.trees: [lightgbm_listwise, lightgbm_pointwise, xgboost_listwise]
shown_list.use.networks: [lstm_listwise]
shown_list.use.stacked: []
shown_list.refit: true
shown_list.prepare.train_on: all
shown_list.prepare.learn_from_test: true
shown_list.prepare.learn_from_looks: true
shown_list.prepare.max_training_queries: 120000
shown_list.ensemble.method: score
shown_list.ensemble.weights: {}
