"""Score: the only step that reads test labels."""
