"""One file a network over slates, each with `Settings` and a `Ranker`."""
