"""Ask a language model for the substitutions of a paraphrases file."""
