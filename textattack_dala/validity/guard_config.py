"""The thresholds of the guard, which a run stores. Imports no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GuardConfig:
    max_added_surprisal: float = 7.0
    """In nats, after the discount for rarity."""
    max_synonym_surprisal: float = 9.0
    """The limit for `synonym`, whose candidates the masked LM has already checked."""
    rarity_discount: float = 0.3
    """The share of the new words' surprisal out of context that is not held against them."""
    phrase_rarity_discount: float = 0.8
    """The same for an edit that adds words, each of which adds surprisal however well it reads."""
    min_paraphrase_margin: float = 0.0
    """In logits, for entailment in both directions. The model doubts many good idioms, so this is
    below its own `min_margin`, which applies to the edits of any other kind."""
