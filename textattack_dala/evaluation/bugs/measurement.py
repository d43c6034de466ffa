"""Measure a rule's flip rate on the rows of one class, or on all rows."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

lazy from scipy.special import betainc

from textattack_dala.domain.edit import Edits, apply_edits
from textattack_dala.domain.statistics import compute_wilson_interval
from textattack_dala.domain.text import Text
from textattack_dala.evaluation.bugs.answers import AnswerCache
from textattack_dala.evaluation.bugs.inputs import HeadClass, RowPool, Scope
from textattack_dala.evaluation.bugs.rules import RuleApplier
from textattack_dala.storage.bugs import Rule

MIN_FLIPPED_ROW_COUNT = 3
MAX_SKIPPED_ROW_COUNT = 1_000
"""A measurement ends after this many consecutive rows that its rule does not apply to."""


@dataclass(eq=False)
class RuleMeasurement:
    """The outcomes of `rule` on a prefix of `positions`, which is a uniform sample of them.

    Attributes:
        rule: The rule.
        scope: The rows' class, or None for all rows.
        positions: The sorted positions of the rows that `rule` may apply to.
        excluded_position: The row from which `rule` was derived.
        visited_count: The length of the visited prefix of `positions`.
        row_count: The visited rows that `rule` applies to, except `excluded_position`.
        flip_fractions: For each of those rows that flips, the fraction of its samples that do.
        flip_edits: The edits of a flip, for all or some of the flipped rows.
        class_flip_counts: The number of queried flips of each class.
        is_abandoned: Whether `MAX_SKIPPED_ROW_COUNT` ended the measurement.
    """

    rule: Rule
    scope: Scope
    positions: Sequence[int]
    excluded_position: int | None = None
    visited_count: int = 0
    row_count: int = 0
    flip_fractions: dict[int, float] = field(default_factory=dict)
    flip_edits: dict[int, Edits] = field(default_factory=dict)
    class_flip_counts: Counter[HeadClass] = field(default_factory=Counter)
    is_abandoned: bool = False

    @property
    def is_exhausted(self) -> bool:
        return self.visited_count == len(self.positions)

    @property
    def last_position(self) -> float:
        """The outcome of every row up to this position is known."""
        return math.inf if self.is_exhausted else self.positions[self.visited_count] - 1

    @property
    def flip_count(self) -> float:
        return sum(self.flip_fractions.values())

    @property
    def flip_rate(self) -> float:
        return self.flip_count / (self.row_count or 1)

    @property
    def interval(self) -> list[float]:
        """A row with several samples counts as one trial, so the interval is conservative."""
        return compute_wilson_interval(self.flip_count, self.row_count) or [0.0, 1.0]

    @property
    def applicable_row_count(self) -> int:
        """Exact once every row is visited, and otherwise extrapolated."""
        is_excluded_visited = self.excluded_position in self.positions[: self.visited_count]
        applicable_fraction = (self.row_count + is_excluded_visited) / (self.visited_count or 1)
        return round(len(self.positions) * applicable_fraction)

    @property
    def severity(self) -> float:
        """The rows that the rule flips, weighted by how reliably it flips them.

        Both factors use the lower bound of the rate, so that thin evidence ranks low.
        """
        return self.applicable_row_count * self.interval[0] ** 2

    def compute_p_value(self, null_rate: float) -> float:
        """Return the binomial probability of at least `flip_count` flips at `null_rate`."""
        if not (flip_count := self.flip_count):
            return 1.0
        return float(betainc(flip_count, self.row_count - flip_count + 1, null_rate))


class RuleMeasurer:
    """Extends measurements. A rule's sample of a row is the same in every scope."""

    def __init__(self, pool: RowPool, applier: RuleApplier, cache: AnswerCache, seed: int) -> None:
        self.pool, self.applier, self.cache, self.seed = pool, applier, cache, seed

    def extend_measurements(
        self,
        measurements: Iterable[RuleMeasurement],
        row_count: int,
        max_query_count: int,
        last_position: float = math.inf,
    ) -> None:
        """Extend each of `measurements`, in order, to `row_count` rows or to `last_position`."""
        trials: list[tuple[RuleMeasurement, int, Edits, Text]] = []
        new_texts: set[Text] = set()
        for measurement in measurements:
            rule_key, skipped_count = measurement.rule.model_dump_json(), 0
            while (
                measurement.row_count < row_count
                and len(new_texts) < max_query_count
                and not (measurement.is_exhausted or measurement.is_abandoned)
                and measurement.positions[measurement.visited_count] <= last_position
            ):
                position = measurement.positions[measurement.visited_count]
                measurement.visited_count += 1
                if position == measurement.excluded_position:
                    continue
                original = self.pool.rows[position].text
                generator = random.Random(f"{self.seed} {position} {rule_key}")
                if (
                    edits := self.applier.draw_edits(measurement.rule, original, generator)
                ) is None:
                    skipped_count += 1
                    measurement.is_abandoned = skipped_count >= MAX_SKIPPED_ROW_COUNT
                    continue
                skipped_count = 0
                measurement.row_count += 1
                if (text := apply_edits(original, edits)) != original:
                    trials.append((measurement, position, edits, text))
                    if text not in self.cache.answers:
                        new_texts.add(text)
        self.cache.fetch_answers(text for *_, text in trials)
        for measurement, position, edits, text in trials:
            answers, scope = self.cache.answers[text], measurement.scope
            measurement.row_count -= answers.is_refused
            heads = answers.list_flipped_heads(self.pool.rows[position])
            if heads and (scope is None or scope.head in heads):
                measurement.flip_fractions[position] = 1.0
                measurement.flip_edits[position] = edits
                measurement.class_flip_counts.update(self.pool.list_classes(position, heads))
