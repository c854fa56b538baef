"""From a model, rows and terms to estimates. Start at `measure`."""
