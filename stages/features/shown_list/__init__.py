"""Features for the items of shown lists."""
