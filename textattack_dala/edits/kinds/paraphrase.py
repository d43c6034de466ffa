"""Substitutions that a language model wrote for one text. They have no certificate."""

from collections.abc import Iterator

from textattack_dala.domain.text import Text
from textattack_dala.edits.base import Candidate, EditKind, Request
from textattack_dala.edits.paraphrase_file import Paraphrases
from textattack_dala.edits.substitution_tags import PARAPHRASE_KIND


class Paraphrase(EditKind):
    """Without `paraphrases`, it has no candidates.

    `original` is the text to look up, for a stock TextAttack search, which sends edited texts.
    """

    name = PARAPHRASE_KIND
    sort_key = 15

    def __init__(
        self, paraphrases: Paraphrases | None = None, original: Text | None = None
    ) -> None:
        self.paraphrases, self._original = paraphrases or Paraphrases(), original

    def candidates(self, request: Request) -> Iterator[Candidate]:
        find_sentence_index = request.document.find_sentence_index
        sentence_indexes = {find_sentence_index(word.column, word.start) for word in request.words}
        for edit in self.paraphrases.list_edits(request.text, self._original):
            if find_sentence_index(edit.column, edit.start) in sentence_indexes:
                yield Candidate(edit)
