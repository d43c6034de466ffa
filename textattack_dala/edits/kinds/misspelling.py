"""Misspellings that people make. The certificate is that codespell's dictionary lists them.

The dictionary (CC BY-SA 3.0) is read from the installed package, whose code is never imported.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.metadata import distribution

from rapidfuzz.distance import OSA

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Text, match_case
from textattack_dala.edits.base import Candidate, Request
from textattack_dala.edits.misspelling import Misspelling
lazy from textattack_dala.edits.language import DEFAULT_LANGUAGE

DICTIONARY_PACKAGE = "codespell"
MAX_CANDIDATE_COUNT, MAX_EDIT_DISTANCE = 4, 2
MIN_UNAMBIGUOUS_LENGTH = 5
"""A shorter misspelling that is frequent is often an abbreviation or a name: "fro", "cas"."""


class CommonMisspelling(Misspelling):
    name = "misspelling"
    sort_key = 41
    is_english_only = True

    def candidates(self, request: Request) -> Iterator[Candidate]:
        if self.language.is_foreign(request.text):
            return
        for span, word, prior in self.find_long_words(request):
            misspellings = list_misspellings(word.lower())
            attested = list(filter(self.language.get_frequency, misspellings))
            for misspelling in (attested or misspellings)[:MAX_CANDIDATE_COUNT]:
                edit = self.edit(span, match_case(misspelling, word))
                yield Candidate(edit, prior, group=misspelling)

    def certifies(self, text: Text, edit: Edit) -> bool:
        misspellings = list_misspellings(edit.removed(text).lower())
        return edit.replacement.lower() in misspellings and self.is_editable(text, edit)


@lru_cache(maxsize=2**14)
def list_misspellings(word: str) -> list[str]:
    """Return the misspellings of the lower-case `word`, most frequent first."""
    language = DEFAULT_LANGUAGE
    misspellings = [
        spelling
        for spelling in _load_dictionary().get(word, ())
        if OSA.distance(spelling, word) <= MAX_EDIT_DISTANCE
        and not language.is_word(spelling)
        and (len(spelling) >= MIN_UNAMBIGUOUS_LENGTH or not language.is_other_word(spelling, word))
    ]
    return sorted(misspellings, key=lambda spelling: (-language.get_frequency(spelling), spelling))


@cache
def _load_dictionary() -> dict[str, list[str]]:
    """Map each word to the misspellings that have no other correction."""
    path = distribution(DICTIONARY_PACKAGE).locate_file("codespell_lib/data/dictionary.txt")
    misspellings = defaultdict(list)
    for line in path.read_text(encoding="utf-8").splitlines():
        misspelling, _, word = line.partition("->")
        if word.isalpha() and misspelling.isalpha() and line.isascii() and line.islower():
            misspellings[word].append(misspelling)
    return dict(misspellings)
