"""Build an attack from its configuration, run it on each row, and grade the results."""
