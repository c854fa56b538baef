"""One adapter per model family: how to predict with it and how to refit it."""
