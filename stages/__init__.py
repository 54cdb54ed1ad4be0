"""The pipeline's code. Each folder is one step; `core` is what all steps share."""
