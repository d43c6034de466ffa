"""Charmer (Abad Rocamora et al., arXiv 2405.04346), written from its description."""

import string
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from textattack import Attack
from textattack.goal_function_results import GoalFunctionResultStatus
from textattack.goal_functions import UntargetedClassification
from textattack.search_methods import SearchMethod
from textattack.shared import AttackedText
from textattack.transformations import Transformation

from textattack_dala.plugin.texts import derive_attacked_text, extract_text

ALPHABET = f"{string.ascii_lowercase}{string.digits}{string.punctuation} "
MAX_EDIT_COUNT = 10
Position = tuple[str, int]
"""A column name and a character offset."""


class CharacterEdits(Transformation):
    """Every insertion, replacement and deletion of one character."""

    def generate_edited_texts(self, text: Any, positions: Iterable[Position]) -> list[Any]:
        changes = [(0, character) for character in ALPHABET]
        changes += [(1, character) for character in (*ALPHABET, "")]
        edited = (
            _splice_text(text, position, *change) for position in positions for change in changes
        )
        return list(
            {
                edited_text.text: edited_text
                for edited_text in edited
                if edited_text.text != text.text
            }.values()
        )

    def _get_transformations(self, current_text: Any, indices_to_modify: Any) -> list[Any]:
        return self.generate_edited_texts(current_text, _iterate_positions(current_text))


class CharmerSearch(SearchMethod):
    """Ranks positions by inserting a space, and keeps the best edit at the top `positions`."""

    def __init__(self, positions: int) -> None:
        self.positions = positions

    def perform_search(self, initial_result: Any) -> Any:
        best = initial_result
        for _ in range(MAX_EDIT_COUNT):
            text = best.attacked_text
            positions = list(_iterate_positions(text))
            probes, _ = self.get_goal_results(
                [_splice_text(text, position, 0, " ") for position in positions]
            )
            ranked_indexes = sorted(range(len(probes)), key=lambda index: -probes[index].score)
            top_positions = [positions[index] for index in ranked_indexes[: self.positions]]
            results, is_budget_exhausted = self.get_goal_results(
                CharacterEdits().generate_edited_texts(text, top_positions)
            )
            # Probes are edits too, and the only ones if the budget ends during probing.
            best = max([*results, *probes], key=lambda result: result.score, default=best)
            if is_budget_exhausted or best.goal_status == GoalFunctionResultStatus.SUCCEEDED:
                break
        if best is not initial_result:  # TextAttack's loggers need the word index map.
            best.attacked_text = derive_attacked_text(
                initial_result.attacked_text, extract_text(best.attacked_text)
            )
        return best

    @property
    def is_black_box(self) -> bool:
        return True

    def extra_repr_keys(self) -> list[str]:
        return ["positions"]


def build_charmer_attack(model_wrapper: Any, position_count: int) -> Any:
    goal = UntargetedClassification(model_wrapper)
    return Attack(goal, [], CharacterEdits(), CharmerSearch(position_count))


def _copy_columns(text: Any) -> OrderedDict[str, str]:
    return OrderedDict(text._text_input)


def _iterate_positions(text: Any) -> Iterator[Position]:
    return (
        (name, offset)
        for name, part in _copy_columns(text).items()
        for offset in range(len(part) + 1)
    )


def _splice_text(text: Any, position: Position, removed_count: int, inserted_text: str) -> Any:
    columns, (name, offset) = _copy_columns(text), position
    columns[name] = columns[name][:offset] + inserted_text + columns[name][offset + removed_count :]
    inherited = {key: text.attack_attrs[key] for key in text.attack_attrs.keys() & {"label_names"}}
    return AttackedText(columns, inherited)
