"""Turn each cluster of rules into a `Bug`, with its examples and its advice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.text import Text
from textattack_dala.evaluation.bugs.advice import find_confidence_threshold, list_advice
from textattack_dala.evaluation.bugs.answers import AnswerCache, HeadAnswers
from textattack_dala.evaluation.bugs.descriptions import describe_rule
from textattack_dala.evaluation.bugs.inputs import BugRow, HeadClass, RowPool
from textattack_dala.evaluation.bugs.measurement import RuleMeasurement
from textattack_dala.evaluation.bugs.selection import RuleCluster
from textattack_dala.storage.bugs import Bug, BugExample, ConfidenceThreshold, MergedRule

EXAMPLE_COUNT, MAX_MERGED_RULES = 3, 50
MAX_THRESHOLD_FLIPS, MAX_THRESHOLD_CLEAN_ROWS, MIN_THRESHOLD_CLEAN_ROWS = 30, 300, 20
MIN_TARGET_FRACTION = 0.8
"""A description names the class that this fraction of the flips go to."""


class _AnsweredFlip(NamedTuple):
    row: BugRow
    text: Text
    answers: HeadAnswers
    source: HeadClass
    target: HeadClass


@dataclass(frozen=True)
class TicketWriter:
    pool: RowPool
    cache: AnswerCache
    columns: Sequence[str]

    def build_bugs(self, clusters: Sequence[RuleCluster]) -> list[Bug]:
        """Spend the remaining queries on the examples first, and then on the thresholds."""
        if not clusters:
            return []
        flips = [self._list_flipped_texts(cluster.primary) for cluster in clusters]
        self.cache.fetch_answers(
            text
            for cluster_flips in flips
            for row, edited_text in self._select_examples(cluster_flips)
            for text in (row.text, edited_text)
        )
        if "scores" in self.cache.victim.capabilities:
            clean_row_count = min(MAX_THRESHOLD_CLEAN_ROWS, self.cache.remaining_query_count)
            self.cache.fetch_answers(row.text for row in self.pool.rows[:clean_row_count])
            self.cache.fetch_answers(text for items in flips for _, text in items)
        bugs = map(self._build_bug, clusters, flips, strict=True)
        return [bug for bug in bugs if bug.examples]

    def _list_flipped_texts(self, measurement: RuleMeasurement) -> list[tuple[BugRow, Text]]:
        """Return a uniform sample of the flips, with distinct original texts."""
        flips: dict[Text, tuple[BugRow, Text]] = {}
        for position in sorted(measurement.flip_edits)[:MAX_THRESHOLD_FLIPS]:
            row = self.pool.rows[position]
            flips[row.text] = row, apply_edits(row.text, measurement.flip_edits[position])
        return list(flips.values())

    def _select_examples(self, flips: Sequence[tuple[BugRow, Text]]) -> list[tuple[BugRow, Text]]:
        """Prefer texts of ordinary length: long ones are hard to read, and fragments unclear."""
        by_length = sorted(flips, key=lambda flip: sum(map(len, flip[0].text)))
        start = max(min(len(flips) // 4, len(flips) - EXAMPLE_COUNT), 0)
        return by_length[start : start + EXAMPLE_COUNT]

    def _generate_answered_flips(
        self, measurement: RuleMeasurement, flips: Sequence[tuple[BugRow, Text]]
    ) -> Iterator[_AnsweredFlip]:
        """A non-deterministic victim may not repeat a flip, which is then left out."""
        scope = measurement.scope
        for row, text in flips:
            if answers := self.cache.answers.get(text):
                heads = [
                    head
                    for head in answers.list_flipped_heads(row)
                    if scope is None or head == scope.head
                ]
                position = self.pool.positions[row.source_index]
                for source in self.pool.list_classes(position, heads[:1]):
                    target = HeadClass(source.head, answers.classes[source.head])
                    yield _AnsweredFlip(row, text, answers, source, target)

    def _build_bug(self, cluster: RuleCluster, flipped_texts: list[tuple[BugRow, Text]]) -> Bug:
        primary = cluster.primary
        flips = list(self._generate_answered_flips(primary, flipped_texts))
        examples = self._generate_answered_flips(primary, self._select_examples(flipped_texts))
        class_name = None if primary.scope is None else self.cache.get_class_name(primary.scope)
        threshold = self._find_threshold(flips)
        is_transformer = self.cache.victim.form == "transformers"
        return Bug.model_validate(
            {
                "description": self._describe_bug(primary, class_name, flips),
                "class": class_name,
                "row_count": primary.row_count,
                "flip_rate": primary.flip_rate,
                "interval": primary.interval,
                "examples": [
                    self._build_example(flip)
                    for flip in examples
                    if flip.row.text in self.cache.answers
                ],
                "applicable_row_count": primary.applicable_row_count,
                "rule": primary.rule,
                "merged_rules": [
                    MergedRule(
                        description=describe_rule(measurement.rule, self.columns),
                        rule=measurement.rule,
                        row_count=measurement.row_count,
                        flip_rate=measurement.flip_rate,
                    )
                    for measurement in cluster.merged[:MAX_MERGED_RULES]
                ],
                "advice": list_advice(primary.rule, is_transformer, threshold),
                "confidence_threshold": threshold,
            }
        )

    def _describe_bug(
        self, measurement: RuleMeasurement, class_name: str | None, flips: Sequence[_AnsweredFlip]
    ) -> str:
        source = "rows of several classes" if class_name is None else f'"{class_name}"'
        description = f"{describe_rule(measurement.rule, self.columns)} flips {source}"
        for target, count in Counter(flip.target for flip in flips).most_common(1):
            if count >= MIN_TARGET_FRACTION * len(flips):
                description += f' to "{self.cache.get_class_name(target)}"'
        return description

    def _build_example(self, flip: _AnsweredFlip) -> BugExample:
        return BugExample(
            index=flip.row.source_index,
            original=dict(zip(self.columns, flip.row.text, strict=True)),
            adversarial=dict(zip(self.columns, flip.text, strict=True)),
            prediction=self.cache.get_class_name(flip.source),
            adversarial_prediction=self.cache.get_class_name(flip.target),
            score=self.cache.answers[flip.row.text].get_probability(*flip.source),
            adversarial_score=flip.answers.get_probability(*flip.source),
        )

    def _find_threshold(self, flips: Sequence[_AnsweredFlip]) -> ConfidenceThreshold | None:
        """A clean row of a multi-label victim is rejected if any head of `flips` is unsure."""
        heads = sorted({flip.source.head for flip in flips})
        clean_confidences = []
        for row in self.pool.rows[:MAX_THRESHOLD_CLEAN_ROWS]:
            if (answers := self.cache.answers.get(row.text)) is None:
                break
            confidences = [answers.get_probability(head, answers.classes[head]) for head in heads]
            if known := [confidence for confidence in confidences if confidence is not None]:
                clean_confidences.append(min(known))
        if len(clean_confidences) < min(MIN_THRESHOLD_CLEAN_ROWS, len(self.pool.rows)):
            return None
        flip_confidences = [flip.answers.get_probability(*flip.target) for flip in flips]
        return find_confidence_threshold(
            [confidence for confidence in flip_confidences if confidence is not None],
            clean_confidences,
        )
