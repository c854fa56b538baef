"""Engines compute each row's local effects; `measure` sums them over all rows."""
