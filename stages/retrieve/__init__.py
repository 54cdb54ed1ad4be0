"""Retrieve: one file a retriever, each with `Settings`, `fit` and `score`."""
