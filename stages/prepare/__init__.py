"""Prepare: check the raw files and cut time into windows."""
