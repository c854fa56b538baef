"""The tree walk: readers for each library, one flat ensemble format and one kernel."""
