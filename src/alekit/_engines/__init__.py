"""Engines compute each row's local effects. `choice` lists them in order."""
