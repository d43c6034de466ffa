"""Which words of an English text are names or keywords, which must be spelled exactly."""

import math
import re
from functools import cache
from importlib.resources import files

from textattack_dala.domain.text import Document
from textattack_dala.edits.casing import Casing
from textattack_dala.edits.lexicon import STOP_WORDS, is_common_word, is_sentence_initial

NAME_ODDS, WEAK_NAME_ODDS = 1.0, 2.5
"""The weak odds suffice at the start of a sentence, and next to another name."""
_DERIVED = re.compile(
    r".{3,}(?:able|ible|ness|less|ful|ously|ingly|edly|ally|ish|ous|ive|ized)|un.*"
)
_BEFORE_KEYWORD = re.compile(
    r"(?i)\b(?:send|reply|rply|respond|te?xt|sms|type|enter|(?:key|pass)?word|code)(?:ing)?"
    r"(?: with| back| in)?:? ?(?P<quote>[\"'\u201c])?$"
)
_AFTER_KEYWORD = re.compile(r"(?i)[\"'\u201d]? (?:to|2) (?:no:? ?)?\d{4}")
_COMMON_KEYWORDS = frozenset(
    {"stop", "start", "yes", "end", "help", "cancel", "quit", "join", "unsubscribe"}
)


def is_name(document: Document, index: int, casing: Casing) -> bool:
    """Decide by the word's capital in sentence case, and otherwise by its usual spelling."""
    spelling = document.words[index].text
    word = spelling.lower()
    if _is_keyword(document, index):
        return True
    if spelling.islower() and casing is not Casing.LOWER:
        return False
    neighbours = _get_neighbours(document, index)
    is_informative = casing is Casing.SENTENCE and not spelling.isupper()
    if is_informative and not is_sentence_initial(document, index):
        return True
    if word in STOP_WORDS:  # US, WHO and IT are names, unless the words beside them are capitals.
        is_acronym = spelling.isupper() and len(word) <= 3 and casing is not Casing.UPPER
        return is_acronym and not any(map(str.isupper, neighbours))
    if _is_name_by_spelling(word):
        return True
    if not is_informative:
        has_adjacent_name = any(_is_name_by_spelling(neighbour.lower()) for neighbour in neighbours)
        return has_adjacent_name and _is_usually_capitalised(word, WEAK_NAME_ODDS)
    next_word = "".join(neighbour.text for neighbour in document.words[index + 1 : index + 2])
    in_title = len(next_word) > 1 and next_word.istitle()
    return in_title or (not word.endswith("ly") and _is_usually_capitalised(word, WEAK_NAME_ODDS))


def _is_keyword(document: Document, index: int) -> bool:
    """Whether the text instructs sending the word, as in "reply STOP" or "text win to 80086"."""
    spelling, column, start, end = document.words[index]
    text = document.text[column]
    if _AFTER_KEYWORD.match(text, end):
        return True
    if not (command := _BEFORE_KEYWORD.search(text, max(start - 24, 0), start)):
        return False
    is_emphasised = spelling.isupper() and not command[0].isupper()
    return is_emphasised or bool(command["quote"]) or spelling.lower() in _COMMON_KEYWORDS


def _get_neighbours(document: Document, index: int) -> list[str]:
    """Return the words that one space separates from the word at `index`."""
    word = document.words[index]
    return [
        other.text
        for other in document.words[max(index - 1, 0) : index + 2]
        if other.column == word.column and 1 in (other.start - word.end, word.start - other.end)
    ]


def _is_name_by_spelling(word: str) -> bool:
    if word in STOP_WORDS or len(word) < 2 or not word.replace("-", "").isalpha():
        return False
    return not is_dictionary_word(word) or _is_usually_capitalised(word, NAME_ODDS)


def is_dictionary_word(word: str) -> bool:
    """Whether the lower-case `word` is in the dictionary, or has a derivational affix."""
    return is_common_word(word) or bool(_DERIVED.fullmatch(word))


def _is_usually_capitalised(word: str, odds: float) -> bool:
    return _load_rank_ratios().get(word, math.inf) < odds


@cache
def _load_rank_ratios() -> dict[str, float]:
    """Map a word to the frequency rank of its capitalised form over that of its lower-case form."""
    lines = (files("textattack_dala.edits") / "capitalised_words.txt").read_text("utf-8")
    rows = (line.split() for line in lines.splitlines() if not line.startswith("#"))
    return {word: float(ratio) for word, ratio in rows}
