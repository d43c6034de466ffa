"""The letter case of a whole text. In Title Case or capitals, a capital does not mark a name."""

import re
import string
from enum import Enum, auto
from functools import lru_cache

MIN_CAPITALISED_FRACTION = 0.85
_WORD = re.compile(r"(?<![\w'\u2019/.@#&<])[^\W\d_]{2,}")
_WORD_START = re.compile(r"(?<![\w'\u2019])[a-z]")
_LOWER_CASE_IN_TITLES = frozenset(
    {"an", "the", "and", "but", "or", "nor", "as", "at", "by", "for", "from", "in", "into"}
    | {"of", "on", "to", "with", "vs"}
)
_TO_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Casing(Enum):
    SENTENCE = auto()
    LOWER = auto()
    TITLE = auto()
    UPPER = auto()


@lru_cache(maxsize=256)
def detect_casing(text: str) -> Casing:
    if text == text.lower():
        return Casing.LOWER
    words = _WORD.findall(text)
    if words and sum(map(str.isupper, words)) >= MIN_CAPITALISED_FRACTION * len(words):
        return Casing.UPPER
    initials = [word[0] for word in words if word not in _LOWER_CASE_IN_TITLES]
    is_title = sum(map(str.isupper, initials)) >= max(MIN_CAPITALISED_FRACTION * len(initials), 2)
    return Casing.TITLE if is_title else Casing.SENTENCE


@lru_cache(maxsize=256)
def remove_casing(text: str) -> str:
    """Lower-case a text in Title Case or capitals. ASCII only, so that offsets stay valid."""
    is_uniform = detect_casing(text) in (Casing.TITLE, Casing.UPPER)
    return text.translate(_TO_LOWER_CASE) if is_uniform else text


def apply_casing(replacement: str, casing: Casing) -> str:
    """The inverse of `remove_casing`, for a replacement that starts at a word boundary."""
    if casing is Casing.TITLE:
        return _WORD_START.sub(lambda initial: initial[0].upper(), replacement)
    return replacement.upper() if casing is Casing.UPPER else replacement
