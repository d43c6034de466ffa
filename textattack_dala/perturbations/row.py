"""One text, with the parts of it that a perturbation may change."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from textattack_dala.domain.text import Document, Text
from textattack_dala.edits.base import Candidate, EditKind, Request
from textattack_dala.edits.editable import EditableSpans
from textattack_dala.perturbations.sample import Sample


@dataclass
class PerturbationRow:
    """All perturbations of a text share one instance, so that it is analysed once."""

    editable_spans: EditableSpans
    get_kind: Callable[[str], EditKind]
    _candidates: dict[str, list[Candidate]] = field(default_factory=dict)

    @property
    def text(self) -> Text:
        return self.editable_spans.document.text

    @property
    def document(self) -> Document:
        return self.editable_spans.document

    @cached_property
    def _non_name_indexes(self) -> list[int]:
        spans = self.editable_spans
        return [index for index in spans.indexes if spans.is_editable(self.document.words[index])]

    def list_samples(self, kind_name: str) -> list[Sample]:
        """Return a sample for each candidate of an edit kind, with its tag as the variant."""
        return [Sample((edit,), tag) for edit, _, tag, *_ in self.list_candidates(kind_name)]

    def list_candidates(self, kind_name: str) -> list[Candidate]:
        """Return the candidates of an edit kind that the attack would accept on this text."""
        if kind_name not in self._candidates:
            kind, spans = self.get_kind(kind_name), self.editable_spans
            indexes = spans.indexes if kind.can_edit_names else self._non_name_indexes
            request = Request(spans.document, indexes, editable_spans=spans)
            self._candidates[kind_name] = [
                candidate
                for candidate in (kind.candidates(request) if indexes else ())
                if kind.is_allowed(candidate.edit, spans)
            ]
        return self._candidates[kind_name]
