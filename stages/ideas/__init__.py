"""Ideas: features and retrievers that are functions of DataFrames, in a file or a notebook under `ideas/`."""
