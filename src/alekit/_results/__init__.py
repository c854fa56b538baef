"""Frozen results: their tables, reprs and files. They hold no model and no rows of data."""
