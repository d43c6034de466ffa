"""Plain types and small functions. No module here imports torch."""
