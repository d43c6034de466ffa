"""Model loading, batching and precision."""
