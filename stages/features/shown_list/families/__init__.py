"""One file a feature family, with `features(batch)`."""
