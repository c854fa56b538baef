"""Draws results. The one place that knows matplotlib."""
