"""Adapts any TextAttack attack to the attacker interface of a run."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import nltk
from more_itertools import side_effect
from textattack.shared.utils import set_seed

from textattack_dala.data import DataRow
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.failures import describe_error, is_raised_by_package
from textattack_dala.domain.gaps import find_query_gap
from textattack_dala.pipeline.attackers import ProgressCallback
from textattack_dala.pipeline.outcome import AttackOutcome
from textattack_dala.plugin.metrics import convert_attack_result
from textattack_dala.storage.settings import AttackSettings


class SequentialAttacker:
    expected_query_count = float("inf")

    def __init__(
        self, name: str, attack: Any, columns: Sequence[str], seed: int, target: int | None = None
    ) -> None:
        self.target = target
        self.name, self.attack, self.columns, self.seed = name, attack, columns, seed

    def get_settings(self) -> AttackSettings:
        stop_words = " ".join(sorted(nltk.corpus.stopwords.words("english")))
        return AttackSettings.model_validate(
            {
                "attack": self.name,
                "target": self.target,
                "adapted": self.attack.adapted,
                "query_budget": self._get_query_budget(),
                "stop_words": hashlib.sha256(stop_words.encode()).hexdigest()[:8],
            }
        )

    def _get_query_budget(self) -> int | None:
        budget = self.attack.goal_function.query_budget
        return None if budget == float("inf") else int(budget)

    def attack_rows(self, rows: Sequence[DataRow], on_end: ProgressCallback) -> list[AttackOutcome]:
        return list(side_effect(lambda _: on_end(), map(self._attack_row, rows)))

    def _attack_row(self, row: DataRow) -> AttackOutcome:
        set_seed((self.seed * 1_000_003 + row.source_index) % 2**32)
        start_time = time.perf_counter()
        try:
            example = OrderedDict(zip(self.columns, row.text, strict=True))
            outcome = convert_attack_result(self.attack.attack(example, row.label))
            budget = self._get_query_budget()
            outcome = replace(outcome, gap=find_query_gap(row.text, outcome.queries, budget))
        except DalaError as error:
            outcome = AttackOutcome.from_error(error, row.label)
        except Exception as error:
            if is_raised_by_package(error):
                raise
            # TextAttack's recipes fail on some inputs, such as a text with no words.
            failure = DalaError(f"{self.name} raised {describe_error(error)}")
            failure.__cause__ = error
            outcome = AttackOutcome.from_error(failure, row.label)
        self.attack.clear_cache()  # TextAttack never evicts a skipped row.
        return replace(outcome, seconds=time.perf_counter() - start_time)
