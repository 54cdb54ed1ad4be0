"""Candidates and features for next-item queries."""
