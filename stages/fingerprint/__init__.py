"""The first stage: check params.yaml, and note the code and the library versions that each other stage runs."""
