"""Ensemble: combine the rankers, then re-order and fill each list."""
