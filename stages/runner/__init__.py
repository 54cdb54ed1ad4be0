"""Running a step: check params.yaml, then execute its notebook with papermill."""
