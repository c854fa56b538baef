"""From an Explainer's settings to results: estimates, intervals and p-values."""
