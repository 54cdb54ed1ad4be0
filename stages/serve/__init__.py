"""Serve: the stored models, and ranking new queries with them."""
