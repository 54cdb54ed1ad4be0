"""Running a stage: its notebook, through papermill, in a Jupyter kernel."""
