"""Null distributions: the statistics of features that are known to be useless."""
