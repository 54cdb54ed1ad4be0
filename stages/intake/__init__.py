"""Intake: taking a data set into `data/NAME`."""
