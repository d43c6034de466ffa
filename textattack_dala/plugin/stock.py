"""Adapters from stock TextAttack constraints, transformations and goals to the DALA search."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from scipy.special import logit
from textattack.goal_function_results import GoalFunctionResultStatus
from textattack.transformations import CompositeTransformation

from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.edit import Edit, Edits, apply_edits, shift_span
from textattack_dala.domain.text import Text
from textattack_dala.edits import Candidate, EditKind, Request
from textattack_dala.edits.lexicon import STOP_WORDS
from textattack_dala.plugin.texts import build_document, derive_attacked_text, extract_text
from textattack_dala.plugin.transformation import EditTransformation
from textattack_dala.search.objective import Assessment


class StockAttackAdapter:
    """Adapts a TextAttack `Attack` for one row."""

    def __init__(self, attack: Any, original: Any) -> None:
        self.attack, self.original, self.document = attack, original, build_document(original)
        self._attacked_text_cache: dict[Edits, Any] = {(): original}
        self._constraint_cache: dict[Edits, bool] = {(): True}

    def iterate_edit_kinds(self, transformation: Any) -> Iterator[EditKind]:
        if isinstance(transformation, CompositeTransformation):
            for part in transformation.transformations:
                yield from self.iterate_edit_kinds(part)
        elif isinstance(transformation, EditTransformation):
            yield from transformation.kinds
        else:
            yield StockKind(transformation, self)

    def get_attacked_text(self, edits: Edits) -> Any:
        """Return the text after `edits`, applied one at a time as constraints expect."""
        if edits not in self._attacked_text_cache:
            parent, text = (
                self.get_attacked_text(edits[:-1]),
                apply_edits(self.document.text, edits),
            )
            word_index = self._find_word_index(edits[-1], edits[:-1])
            self._attacked_text_cache[edits] = derive_attacked_text(
                parent, text, self.attack.transformation, word_index
            )
        return self._attacked_text_cache[edits]

    def check_constraints(self, edit_sets: list[Edits]) -> list[bool]:
        """Return whether the constraints accept every prefix of each edit set."""
        edit_sets_by_prefix = defaultdict(list)
        for edits in edit_sets:
            if edits not in self._constraint_cache:
                edit_sets_by_prefix[edits[:-1]].append(edits)
        for prefix, extensions in edit_sets_by_prefix.items():
            accepted_ids = set()
            if self.check_constraints([prefix])[0]:
                parent = self.get_attacked_text(prefix)
                _, indexes = self.attack.get_indices_to_order(parent)
                texts = [
                    self.get_attacked_text(edits)
                    for edits in extensions
                    if self._find_word_index(edits[-1], prefix) in indexes
                ]
                accepted_ids = set(
                    map(id, self.attack.filter_transformations(texts, parent, self.original))
                )
            self._constraint_cache |= {
                edits: id(self.get_attacked_text(edits)) in accepted_ids for edits in extensions
            }
        return [self._constraint_cache[edits] for edits in edit_sets]

    def assess_texts(self, items: list[tuple[Text, int]]) -> list[Assessment]:
        texts = [
            derive_attacked_text(self.original, text, self.attack.transformation)
            for text, _ in items
        ]
        return list(map(build_assessment, self.attack.goal_function.get_results(texts)[0]))

    def _find_word_index(self, edit: Edit, applied_edits: Edits) -> int:
        """Return the index of the word that contains `edit`, after `applied_edits`."""
        column, start, end = shift_span(edit.span, applied_edits)
        return build_document(self.get_attacked_text(applied_edits)).find_word_index(
            column, max(end - 1, start)
        )


class StockKind(EditKind):
    """A transformation's swaps, insertions and deletions on each word of the original text."""

    name = "stock"

    def __init__(self, transformation: Any, attack_adapter: StockAttackAdapter) -> None:
        self.transformation, self.attack_adapter = transformation, attack_adapter

    def is_replaceable(self, word: str) -> bool:
        return word.lower() not in STOP_WORDS

    def candidates(self, request: Request) -> Iterator[Candidate]:
        constraints, text = self.attack_adapter.attack.pre_transformation_constraints, request.text
        for index in request.indexes:
            transformed_texts = self.transformation(
                self.attack_adapter.original, constraints, [index]
            )
            for edited_text in sorted(set(map(extract_text, transformed_texts))):
                edits = diff_texts(text, edited_text)
                if edits and (first_edit := edits[0]).column == edits[-1].column:
                    suffix_length = len(text[first_edit.column]) - edits[-1].end
                    edited_column = edited_text[first_edit.column]
                    replacement = edited_column[
                        first_edit.start : len(edited_column) - suffix_length
                    ]
                    yield Candidate(first_edit._replace(end=edits[-1].end, replacement=replacement))


def build_assessment(result: Any) -> Assessment:
    is_success = result.goal_status == GoalFunctionResultStatus.SUCCEEDED
    # A classification goal's score is a probability, and the search compares logits.
    progress = float(logit(min(max(result.score, 1e-9), 1 - 1e-9)))
    return Assessment(
        result.output, is_success, is_success, is_success, progress, result, margin=progress
    )
