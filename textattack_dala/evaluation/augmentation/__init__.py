"""`dala augment`: training rows that aim at a run's bugs. It needs no model and no torch."""
