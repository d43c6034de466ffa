"""The guard as a constraint, for stock searches. `DALASearch` consults it itself."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from textattack.constraints import Constraint

from textattack_dala.domain.diff import diff_texts
from textattack_dala.plugin.texts import build_document, extract_text
from textattack_dala.plugin.wrappers import BatchedWrapper
from textattack_dala.validity.guard import Guard


class LabelGuard(Constraint):
    """A constraint that accepts a text if every edit is certified or passes the meaning guard.

    Args:
        victim: The `victim` attribute of an attack from `DALA.build`. Its kit names the guard
            model.

    Example:
        constraints = [LabelGuard(attack.victim)]
    """

    def __init__(self, victim: BatchedWrapper) -> None:
        super().__init__(compare_against_original=True)
        self.guard = Guard(victim.kit.manifest.guard)

    def _check_constraint_many(self, texts: Sequence[Any], reference_text: Any) -> list[Any]:
        document, decompose_edit = (
            build_document(reference_text),
            self.guard.certificates.decompose_edit,
        )
        edit_lists = [
            [
                part
                for edit in diff_texts(document.text, extract_text(text))
                for part in decompose_edit(document.text, edit)
            ]
            for text in texts
        ]
        unique_edits = list(dict.fromkeys(edit for edits in edit_lists for edit in edits))
        accepted_edits = set(
            compress(
                unique_edits, self.guard.check_edits([(document, edit) for edit in unique_edits])
            )
        )
        return [
            text
            for text, edits in zip(texts, edit_lists, strict=True)
            if accepted_edits.issuperset(edits)
        ]

    def _check_constraint(self, transformed_text: Any, reference_text: Any) -> bool:
        return bool(self._check_constraint_many([transformed_text], reference_text))
