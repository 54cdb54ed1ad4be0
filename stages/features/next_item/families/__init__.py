"""One file a feature family, with `features(batch, statistics)` and, if it learns from history, `fit(history)`."""
