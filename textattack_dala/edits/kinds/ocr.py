"""Letters that optical character recognition confuses. The certificate is that they are listed."""

import re
from collections.abc import Iterator
from functools import lru_cache

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Text
from textattack_dala.edits.base import Candidate, Request
from textattack_dala.edits.misspelling import Misspelling
lazy from textattack_dala.edits.language import Language
lazy from textattack_dala.edits.typing_errors import MAX_WORD_LENGTH

_TABLE = """
    m>rn rn>m d>cl cl>d w>vv l>1 l>I i>l I>l o>0 O>0 e>c c>e h>b h>li u>ii n>ri t>f g>q S>5 B>8
    Z>2 G>6 E>F
"""
_CONFUSIONS = [entry.split(">") for entry in _TABLE.split()]


class OcrError(Misspelling):
    name = "ocr"
    sort_key = 52

    def candidates(self, request: Request) -> Iterator[Candidate]:
        for span, word, prior in self.find_long_words(request):
            for misreading in _list_misreadings(word, self.language):
                yield Candidate(self.edit(span, misreading), prior)

    def certifies(self, text: Text, edit: Edit) -> bool:
        word = edit.removed(text)
        return (
            bool(self.language.long_word_pattern.fullmatch(word))
            and edit.replacement in _list_misreadings(word, self.language)
            and self.is_editable(text, edit)
        )


@lru_cache(maxsize=2**14)
def _list_misreadings(word: str, language: Language) -> list[str]:
    """Return the spellings with one confusion that are no word: not "modem" for "modern"."""
    if len(word) > MAX_WORD_LENGTH:
        return []
    misreadings = (
        word[: match.start()] + misread + word[match.end() :]
        for printed, misread in _CONFUSIONS
        for match in re.finditer(printed, word)
    )
    return [
        misreading
        for misreading in misreadings
        if not language.is_other_word(misreading.lower(), word.lower())
    ]
