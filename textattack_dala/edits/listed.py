"""The base class of the edit kinds whose certificate is membership of a fixed list."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Document, Span, Text
from textattack_dala.edits.base import Candidate, EditKind, Request
lazy from textattack_dala.edits.casing import apply_casing, detect_casing, remove_casing
lazy from textattack_dala.edits.editable import get_default_editable_spans
lazy from textattack_dala.edits.language import DEFAULT_LANGUAGE


class ListedKind(EditKind):
    """Certifies every listed edit, and proposes those that also suit the text's register."""

    is_language_dependent = is_english_only = changes_formality = True

    @abstractmethod
    def list_sentence_candidates(self, text: str, sentence: Span) -> Iterable[Candidate]:
        """Return the listed edits of `sentence` in the column `text`, after `remove_casing`."""

    @abstractmethod
    def select_natural_candidates(
        self, document: Document, sentence: Span, candidates: list[Candidate]
    ) -> Iterable[Candidate]:
        """Return the `candidates` that suit the register of `document` at `sentence`."""

    def candidates(self, request: Request) -> Iterator[Candidate]:
        document = request.document
        if DEFAULT_LANGUAGE.is_foreign(document.text):
            return
        for sentence in request.sentences:
            if candidates := list(self._list_edits(document.text, sentence)):
                yield from self.select_natural_candidates(document, sentence, candidates)

    def certifies(self, text: Text, edit: Edit) -> bool:
        """Compare the resulting texts, because two spans can describe one change."""
        editable_spans = get_default_editable_spans(text, DEFAULT_LANGUAGE)
        edited_text = apply_edits(text, [edit])
        document = editable_spans.document
        sentence = document.sentences[document.find_sentence_index(edit.column, edit.start)]
        return any(
            apply_edits(text, [candidate.edit]) == edited_text
            and editable_spans.is_editable(candidate.edit.span)
            for candidate in self._list_edits(text, sentence)
        )

    def _list_edits(self, text: Text, sentence: Span) -> Iterator[Candidate]:
        original = text[sentence.column]
        normalised = remove_casing(original)
        candidates = self.list_sentence_candidates(normalised, sentence)
        if normalised == original:
            yield from candidates
            return
        casing = detect_casing(original)
        for candidate in candidates:
            replacement = apply_casing(candidate.edit.replacement, casing)
            if replacement != candidate.edit.removed(text):
                yield candidate._replace(edit=candidate.edit._replace(replacement=replacement))
