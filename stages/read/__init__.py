"""Reading files as people have them, and refusing wrong ones in one line."""
