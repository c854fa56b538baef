"""The file format of results, which docs/files.md describes."""
