"""How the adapter reads a substitution, whether from the lexicon or from a paraphrases file."""

import re

lazy from textattack_dala.edits.substitution_syntax import NEGATIVE_EXPRESSION

SYNONYM_KIND, PARAPHRASE_KIND = SUBSTITUTION_KINDS = ("synonym", "paraphrase")
WORD_TAG, PHRASE_TAG, NEGATED_TAG = SUBSTITUTION_TAGS = ("", "phrase", "negated")
_LETTERS = re.compile(r"[^\W\d_]+")


def get_substitution_tag(original: str, replacement: str) -> str:
    """Return the tag of replacing `original`.

    Example:
        >>> get_substitution_tag("interesting", "far from dull")
        'negated'
    """
    is_old_negated, is_new_negated = (
        bool(NEGATIVE_EXPRESSION.search(side.lower().replace("-", " ")))
        for side in (original, replacement)
    )
    if is_new_negated and not is_old_negated:
        return NEGATED_TAG
    return WORD_TAG if len(original.split()) == len(replacement.split()) else PHRASE_TAG


def find_added_word(original: str, replacement: str) -> str:
    """Return the longest word of `replacement` that `original` lacks, or "" if there is none.

    Example:
        >>> find_added_word("a big film", "an enormous film")
        'enormous'
    """
    old_words, new_words = (_LETTERS.findall(side.lower()) for side in (original, replacement))
    return max((word for word in reversed(new_words) if word not in old_words), key=len, default="")
