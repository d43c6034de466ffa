"""The shapes of keyboard slips. The `typo` kind and the `typo` perturbation both use them."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

lazy from textattack_dala.edits.language import Language

_VOWELS = "aeiou"


class SlipShape(StrEnum):
    DROPPED_FIRST = "dropped first letter"
    DROPPED = "dropped letter"
    DROPPED_LAST = "dropped last letter"
    SWAPPED = "swapped letters"
    DOUBLED = "doubled letter"
    EXTRA_KEY = "extra key"
    """A key in the same row is hit as well."""
    STRAY_LETTER = "stray letter"
    """A vowel, another letter of the word or a key in the next row is inserted."""
    NEXT_KEY = "next key"
    WRONG_VOWEL = "wrong vowel"
    NO_ACCENT = "no accent"
    NO_CAPITAL = "no capital"
    HELD_SHIFT = "held shift"
    MISSING_SPACE = "missing space"
    MOVED_SPACE = "moved space"
    EXTRA_SPACE = "extra space"


SPACE_SHAPES = (SlipShape.MISSING_SPACE, SlipShape.MOVED_SPACE, SlipShape.EXTRA_SPACE)
LETTER_SHAPES = tuple(shape for shape in SlipShape if shape not in SPACE_SHAPES)


class Slip(NamedTuple):
    """`typed` is the whole word after a slip at the letter `letter_index`."""

    shape: SlipShape
    letter_index: int
    typed: str


def generate_letter_slips(word: str, shape: SlipShape, language: Language) -> Iterator[Slip]:
    """Yield the slips of one shape within `word`, in its letter case. Some may be equal."""
    for index in _select_indexes(word, shape):
        for replacement, length in _list_replacements(word, index, shape, language):
            typed = word[:index] + replacement + word[index + length :]
            if typed not in (word, ""):
                yield Slip(shape, index, typed)


def _select_indexes(word: str, shape: SlipShape) -> Sequence[int]:
    is_capitalised = word[0].isupper() and not word.isupper()
    match shape:
        case SlipShape.DROPPED_FIRST:
            return [0]
        case SlipShape.DROPPED:
            return range(1, len(word) - 1)
        case SlipShape.DROPPED_LAST:
            return [len(word) - 1]
        case SlipShape.NO_CAPITAL:
            return [0] if is_capitalised else []
        case SlipShape.HELD_SHIFT:
            return [1] if is_capitalised and len(word) > 2 else []
        case SlipShape.NO_ACCENT if word.isascii():
            return []
    return [index for index, letter in enumerate(word) if letter.isalpha()]


def _list_replacements(
    word: str, index: int, shape: SlipShape, language: Language
) -> list[tuple[str, int]]:
    """Return each (typed letters, count of the letters at `index` that they replace)."""
    letter, key = word[index], word[index].lower()
    convert_case = str.upper if letter.isupper() else str.lower
    convert_insertion = str.upper if len(word) > 1 and word.isupper() else str.lower
    row_keys = language.horizontal_neighbours.get(key, "")
    column_keys = language.vertical_neighbours.get(key, "")
    typed: Iterable[str] = ()
    match shape:
        case SlipShape.SWAPPED:
            next_letter = word[index + 1 : index + 2]
            swapped = next_letter + letter
            is_capital_kept = letter.isupper() and next_letter.islower()
            return [(swapped.capitalize() if is_capital_kept else swapped, 2)]
        case SlipShape.DROPPED_FIRST | SlipShape.DROPPED | SlipShape.DROPPED_LAST:
            typed = [""]
        case SlipShape.DOUBLED:
            typed = [letter + convert_insertion(key)]
        case SlipShape.EXTRA_KEY:
            keys = convert_insertion(row_keys)
            typed = [pair for other in keys for pair in (letter + other, other + letter)]
        case SlipShape.STRAY_LETTER:
            letters = "".join(filter(str.isalpha, word)) + _VOWELS * word.isascii() + column_keys
            typed = [letter + other for other in dict.fromkeys(convert_insertion(letters))]
        case SlipShape.NEXT_KEY:
            typed = convert_case(row_keys + column_keys)
        case SlipShape.WRONG_VOWEL if index and key in _VOWELS:
            typed = convert_case(_VOWELS)
        case SlipShape.NO_ACCENT:
            typed = [unicodedata.normalize("NFD", letter)[0]]
        case SlipShape.NO_CAPITAL:
            typed = [key]
        case SlipShape.HELD_SHIFT:
            typed = [letter.upper()]
    return [(letters, 1) for letters in typed]


def generate_space_slips(word: str, next_word: str) -> Iterator[Slip]:
    """Yield the slips at the space between two words. `typed` replaces both words."""
    yield Slip(SlipShape.MISSING_SPACE, len(word), word + next_word)
    yield Slip(SlipShape.EXTRA_SPACE, len(word), f"{word}  {next_word}")
    if len(word) > 2:
        yield Slip(SlipShape.MOVED_SPACE, len(word), f"{word[:-1]} {word[-1]}{next_word}")
