"""Sessions, the catalogue and time windows for next-item data."""
