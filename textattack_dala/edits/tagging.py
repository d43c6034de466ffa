"""A word's part of speech in context, from the words that a masked LM predicts at it."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from textattack_dala.edits.grammar import get_penn_tags
from textattack_dala.edits.lexicon import STOP_WORDS
from textattack_dala.edits.thesaurus import find_entries

ITERATION_COUNT = 4
RANK_OFFSET = 3
"""A prediction's weight is 1 / (rank + RANK_OFFSET)."""
SMOOTHING = 0.01
FUNCTION_WORD_TAG = "function word"
"""The dictionary has only content words: it lists "like" as a verb, not as a preposition."""


def estimate_tag_probabilities(word: str, predicted_words: Sequence[str]) -> dict[str, float]:
    """Return the probability of each Penn tag that the lower-case `word` can have.

    Most English words have several tags, so this is expectation maximisation: each prediction
    splits its weight among its tags in proportion to their current totals.

    Args:
        word: The word in the text.
        predicted_words: The masked LM's likeliest words at `word`, best first.
    """
    word_tags = _get_possible_tags(word)
    if len(word_tags) <= 1:
        return dict.fromkeys(word_tags, 1.0)
    weights: Counter[tuple[str, ...]] = Counter()
    for rank, predicted in enumerate(predicted_words):
        weights.update({_get_possible_tags(predicted): 1 / (rank + RANK_OFFSET)})
    totals = dict.fromkeys(set(word_tags).union(*weights), 1.0)
    for _ in range(ITERATION_COUNT):
        previous, totals = totals, dict.fromkeys(totals, SMOOTHING)
        for tags, weight in weights.items():
            normaliser = sum(previous[tag] for tag in tags)
            for tag in tags:
                totals[tag] += weight * previous[tag] / normaliser
    normaliser = sum(totals[tag] for tag in word_tags)
    return {tag: totals[tag] / normaliser for tag in word_tags}


@lru_cache(maxsize=2**16)
def _get_possible_tags(word: str) -> tuple[str, ...]:
    tags = get_penn_tags(word).union(tag for _, tags in find_entries(word) for tag in tags if tag)
    is_function_word = word in STOP_WORDS and "RB" not in tags
    return tuple(sorted(tags | {FUNCTION_WORD_TAG} if is_function_word else tags))
