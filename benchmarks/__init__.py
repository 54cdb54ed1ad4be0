"""Measurements of speed and of what each part adds. See docs/results.md."""
