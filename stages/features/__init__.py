"""Features: build the slates that rankers learn from and score."""
