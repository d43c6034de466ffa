"""Generalise flips into rules, and report the rules that flip many rows. It imports no torch."""
