"""What all rankers share: their interface, their training data and the step that fits them."""
