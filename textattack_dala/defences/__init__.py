"""Input preprocessing that protects a victim."""
