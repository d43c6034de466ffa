"""Charmer and TextAttack's own recipes, without TensorFlow, behind our batched victim."""
