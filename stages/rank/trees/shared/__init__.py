"""Helpers of the tree rankers."""
