"""The pipeline's data as pandas DataFrames with the real ids."""
