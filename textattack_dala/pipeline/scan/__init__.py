"""`dala scan`: perturb each row, query the victim, and store the answers."""
