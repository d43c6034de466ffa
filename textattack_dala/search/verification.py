"""Which of a row's edits are certified, accepted by the guard, or excluded."""

from functools import cache

from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.domain.text import Document
from textattack_dala.edits.registry import get_kind_classes
from textattack_dala.search.scheduler import SearchCoroutine, request_batch
from textattack_dala.search.trial import SearchTools


class EditVerifier:
    """The guard is slow, so it checks an edit once, and only when the edit is about to be kept."""

    def __init__(self, document: Document, tools: SearchTools) -> None:
        self._document, self._guard, self._certificates = document, tools.guard, tools.certificates
        self._check_certificate = cache(tools.certificates.is_certified)
        self.accepted_edits: set[Edit] = set()
        self.excluded_edits: set[Edit] = set()
        """Rejected by the guard, or part of an earlier finding."""

    def is_certified(self, edit: Edit) -> bool:
        """A user's kind can certify only some of its edits. A built-in kind certifies all that it
        generates, so its slow check is skipped."""
        return self._certificates.has_certificate(edit.kind) and (
            edit.kind in get_kind_classes() or self._check_certificate(self._document.text, edit)
        )

    def are_certified(self, edits: Edits) -> bool:
        return all(map(self.is_certified, edits))

    def are_allowed(self, edits: Edits) -> bool:
        return self.excluded_edits.isdisjoint(edits)

    def needs_guard(self, edit: Edit) -> bool:
        return self._guard is not None and not self.is_certified(edit)

    def get_unverified_edits(self, edits: Edits) -> list[Edit]:
        return [e for e in edits if self.needs_guard(e) and e not in self.accepted_edits]

    def verify_edits(self, edits: Edits) -> SearchCoroutine[bool]:
        """Send the unverified `edits` to the guard, and return whether all are allowed."""
        if self._guard and self.are_allowed(edits):
            unverified = self.get_unverified_edits(edits)
            cases = [(self._document, edit) for edit in unverified]
            verdicts = yield from request_batch(self._guard, cases)
            for edit, is_accepted in zip(unverified, verdicts, strict=True):
                (self.accepted_edits if is_accepted else self.excluded_edits).add(edit)
        return self.are_allowed(edits)
