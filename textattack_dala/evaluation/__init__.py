"""Metrics, the gate, reviews, and comparisons between runs."""
