"""Submit: write the submission files, and gather the models that made them."""
