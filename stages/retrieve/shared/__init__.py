"""What retrievers share: their interface, sparse kernels and the step that fits them."""
