"""Candidates: the retrievers' lists, their fusion, the first cut, and every retriever's score for what is kept."""
