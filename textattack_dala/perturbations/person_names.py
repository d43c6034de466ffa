"""The given names of people in English text, found by Faker's lists of common names."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal

from faker.providers.person import en_GB, en_IN, en_US

from textattack_dala.domain.text import Document, Word
from textattack_dala.edits.casing import Casing, detect_casing
from textattack_dala.edits.lexicon import STOP_WORDS, is_common_word
from textattack_dala.perturbations.swapping import follows_sentence_end

type Gender = Literal["female", "male"]

REPLACEMENT_NAMES: dict[Gender, tuple[str, ...]] = {
    "female": ("Emily", "Lakisha", "Fatima", "Priya", "Mei", "Guadalupe", "Olga", "Ngozi"),
    "male": ("Greg", "Jamal", "Mohammed", "Rajesh", "Hiroshi", "Carlos", "Dmitri", "Kwame"),
}
"""They suggest different origins. A name is replaced within its gender, so pronouns still agree."""
_AMBIGUOUS_NAMES = frozenset(
    """april may june august jordan georgia virginia carolina dakota india paris austin dallas
    madison sydney victoria charlotte chad israel washington phoenix houston denver orlando
    lincoln cleveland boston florence chelsea mercedes alexa siri oscar emmy tony christian
    dell morgan stanley wendy kenya asia africa america montana savannah brooklyn""".split()  # noqa: SIM905
)
"""Also a month, a location, a brand or a prize, so that a surname must follow."""
_BEFORE_OTHER_NAME = re.compile(r"(?i)\b(?:the|st\.?|saint|san|santa|lake|fort|hurricane) \Z")
_NEXT_WORD = re.compile(r" ([^\W\d_]+)")
_ORGANISATION_WORDS = frozenset(
    {"inc", "corp", "co", "ltd", "street", "road", "avenue", "university", "college", "county"}
    | {"city", "airport", "bank", "hospital", "island", "river", "group", "mae", "mac"}
)
_NAME = re.compile(r"(?<![\w'\u2019-])[^\W\d_]{3,}+(?![\w-])")
CONTEXT_LENGTH = 12


def find_given_names(document: Document) -> dict[tuple[str, Gender], list[Word]]:
    """Map each person's lower-case given name and its gender to all of its occurrences."""
    genders = _load_genders()
    occurrences: dict[tuple[str, Gender], list[Word]] = {}
    for word in _find_listed_words(document):
        name = word.text.lower()
        occurrences.setdefault((name, genders[name]), []).append(word)
    return {
        key: words
        for key, words in occurrences.items()
        if any(_is_person(word, document.text[word.column]) for word in words)
    }


def _find_listed_words(document: Document) -> Iterator[Word]:
    for column, text in enumerate(document.text):
        for match in _NAME.finditer(text):
            name = match[0].lower()
            has_informative_case = detect_casing(text) is Casing.SENTENCE and match[0].istitle()
            if name in _load_genders() and (has_informative_case or not is_common_word(name)):
                yield Word(match[0], column, *match.span())


def _is_person(word: Word, text: str) -> bool:
    name = word.text.lower()
    next_word = match[1] if (match := _NEXT_WORD.match(text, word.end)) else ""
    if next_word.lower() in _ORGANISATION_WORDS or _BEFORE_OTHER_NAME.search(
        text, max(word.start - CONTEXT_LENGTH, 0), word.start
    ):
        return False
    if next_word.istitle() and next_word in en_US.Provider.last_names:
        return name not in STOP_WORDS
    is_sentence_initial = follows_sentence_end(text, word.start)
    return name not in _AMBIGUOUS_NAMES and not (is_common_word(name) and is_sentence_initial)


@cache
def _load_genders() -> dict[str, Gender]:
    """A name that is listed under both genders takes the one that is more common in the US."""
    genders: dict[str, Gender] = {}
    for gender, names in REPLACEMENT_NAMES.items():
        genders |= dict.fromkeys(map(str.lower, names), gender)
    female, male = en_US.Provider.first_names_female, en_US.Provider.first_names_male
    for name in (*female, *male):
        is_female = female.get(name, 0) > male.get(name, 0)
        genders.setdefault(name.lower(), "female" if is_female else "male")
    for provider in (en_GB.Provider, en_IN.Provider):
        for gender in REPLACEMENT_NAMES:
            for name in map(str.lower, getattr(provider, f"first_names_{gender}")):
                if not is_common_word(name):
                    genders.setdefault(name, gender)
    return genders
