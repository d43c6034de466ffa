"""The run directory, the schemas of its files, and their migrations."""
