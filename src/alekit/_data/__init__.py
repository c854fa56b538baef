"""Users' tables, and the features that are read from them."""
