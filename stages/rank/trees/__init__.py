"""One file a tree library, each with `Settings` and a `Ranker`."""
