"""Fit the model again on changed rows: once, as a control, or many times in workers."""
