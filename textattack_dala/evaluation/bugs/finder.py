"""Find the bugs of a scan or an attack. docs/bugs.md explains the method."""

import random
from collections.abc import Iterable, Mapping, Sequence

from more_itertools import map_reduce, roundrobin

from textattack_dala.evaluation.bugs.advice import get_family
from textattack_dala.evaluation.bugs.answers import AnswerCache
from textattack_dala.evaluation.bugs.candidates import RuleSuggestion, collect_suggestions
from textattack_dala.evaluation.bugs.inputs import BugFlip, BugRow, HeadClass, RowPool, Scope
from textattack_dala.evaluation.bugs.measurement import (
    MIN_FLIPPED_ROW_COUNT,
    RuleMeasurement,
    RuleMeasurer,
)
from textattack_dala.evaluation.bugs.rules import RuleApplier
from textattack_dala.evaluation.bugs.scan_rates import measure_perturbations
from textattack_dala.evaluation.bugs.screening import screen_rules
from textattack_dala.evaluation.bugs.selection import RuleCluster, select_clusters
from textattack_dala.evaluation.bugs.tickets import TicketWriter
from textattack_dala.perturbations import PerturbationConfig
from textattack_dala.storage.bugs import BugConfig, BugResults, BugSearch, Rule
from textattack_dala.victims.base import Victim

MIN_SCAN_QUERY_COUNT, MAX_QUERY_COUNT = 5_000, 30_000
SCAN_QUERY_FRACTION, ATTACK_QUERY_FRACTION = 0.25, 0.12
MIN_ATTACK_QUERY_COUNT, MIN_ATTACK_QUERIES_PER_ROW = 100, 2
TICKET_QUERY_FRACTION, MAX_TICKET_QUERY_COUNT = 0.15, 1_000
"""The queries that are reserved for examples and confidence thresholds."""
MAX_CLASSES_PER_RULE = 3
UNDECIDED_ROW_COUNT = 512


def build_bug_config(query_count: int, seed: int = 0) -> BugConfig:
    """Return the config for a scan that sends `query_count` texts itself."""
    max_query_count = max(round(SCAN_QUERY_FRACTION * query_count), MIN_SCAN_QUERY_COUNT)
    return BugConfig(max_query_count=min(max_query_count, MAX_QUERY_COUNT), seed=seed)


def build_attack_bug_config(query_count: int, row_count: int, seed: int = 0) -> BugConfig:
    """Return the config for an attack whose search spent `query_count` on `row_count` rows.

    The search has tried the rare edits already, so no query is spent on screening.
    """
    max_query_count = max(
        round(ATTACK_QUERY_FRACTION * query_count),
        MIN_ATTACK_QUERIES_PER_ROW * row_count,
        MIN_ATTACK_QUERY_COUNT,
    )
    return BugConfig(
        max_query_count=min(max_query_count, MAX_QUERY_COUNT), screening_fraction=0, seed=seed
    )


def find_bugs(
    victim: Victim,
    rows: Sequence[BugRow],
    flips: Iterable[BugFlip],
    *,
    columns: Sequence[str],
    sampling: PerturbationConfig,
    config: BugConfig,
    label_names: Sequence[str] | None = None,
) -> BugResults:
    """Generalise flips into rules, measure those on the other rows, and report the significant.

    Args:
        victim: The classifier. It gets at most `config.max_query_count` texts.
        rows: Every row that the victim classifies correctly.
        flips: The run's flips. They are read once.
        columns: The names of the text columns.
        sampling: The run's language and protected text and, in a scan, its perturbations.
        config: The limits and thresholds.
        label_names: The class names. By default, those of `victim`.

    Returns:
        The bugs, worst first, and the cost of finding them.

    Example:
        >>> results = find_bugs(
        ...     victim, rows, flips, columns=["text"], sampling=sampler.config, config=BugConfig()
        ... )
        >>> [bug.description for bug in results.bugs]
    """
    pool = RowPool(rows, config.seed)
    is_multi_label = any(len(row.labels) > 1 for row in rows[:1])
    cache = AnswerCache(victim, label_names, is_multi_label, config.max_query_count)
    search = _RuleSearch(pool, RuleApplier(sampling), cache, config)
    clusters = search.find_clusters(flips) if pool.class_positions else []
    bugs = TicketWriter(pool, cache, columns).build_bugs(clusters)
    measured_rules = {item.rule for item in search.measurements.values() if item.row_count}
    return BugResults(
        bugs=bugs,
        bug_search=BugSearch(
            config=config,
            query_count=len(cache.answers),
            rule_count=len(measured_rules),
            is_truncated=len(clusters) == config.max_bug_count
            or len(search.suggestions) > config.max_rule_count
            or not all(item.visited_count for item in search.measurements.values())
            or not all(cluster.primary.is_exhausted for cluster in clusters),
        ),
    )


class _RuleSearch:
    """Measures many rules on a few rows, and the promising ones on successively more."""

    def __init__(
        self, pool: RowPool, applier: RuleApplier, cache: AnswerCache, config: BugConfig
    ) -> None:
        self.pool, self.applier, self.cache, self.config = pool, applier, cache, config
        self.measurer = RuleMeasurer(pool, applier, cache, config.seed)
        self.suggestions: dict[Rule, RuleSuggestion] = {}
        self.measurements: dict[tuple[Rule, Scope], RuleMeasurement] = {}

    @property
    def remaining_query_count(self) -> int:
        reserved_count = round(TICKET_QUERY_FRACTION * self.config.max_query_count)
        return self.cache.remaining_query_count - min(reserved_count, MAX_TICKET_QUERY_COUNT)

    def find_clusters(self, flips: Iterable[BugFlip]) -> list[RuleCluster]:
        config = self.config
        self._suggest_rules(flips)
        promising = self._start_measurements()
        for row_count in config.stage_row_counts:
            max_query_count = round(config.stage_fraction * self.remaining_query_count)
            self._extend_measurements(promising, row_count, max_query_count)
            promising = self._rank_promising_measurements()
        completed: set[RuleMeasurement] = set()
        while True:
            clusters = select_clusters(self.measurements.values(), self._count_tests(), config)
            # Once the bugs are fully measured, the remaining queries go to the undecided rules.
            pending = [item.primary for item in clusters if item.primary not in completed]
            row_count = config.max_rows_per_rule
            if pending:
                completed.update(pending)
            else:
                row_count = UNDECIDED_ROW_COUNT
                reported = {
                    measurement.rule
                    for cluster in clusters
                    for measurement in (cluster.primary, *cluster.merged)
                }
                pending = [
                    measurement
                    for measurement in promising
                    if measurement.rule not in reported
                    and measurement not in completed
                    and not measurement.is_exhausted
                ][: config.max_bug_count]
                promising = []
            if not pending or self.remaining_query_count <= 0:
                break
            self._extend_measurements(pending, row_count, self.remaining_query_count)
        return clusters

    def _suggest_rules(self, flips: Iterable[BugFlip]) -> None:
        pool, applier, cache, config = self.pool, self.applier, self.cache, self.config
        measurements, retained_flips = measure_perturbations(flips, pool, applier.sampling.names)
        self.measurements = {(item.rule, item.scope): item for item in measurements}
        attribution_query_count = int(config.attribution_fraction * config.max_query_count)
        self.suggestions = collect_suggestions(
            retained_flips, pool, applier, cache, attribution_query_count
        )
        if screening_query_count := int(config.screening_fraction * config.max_query_count):
            generator = random.Random(config.seed)
            self.suggestions |= screen_rules(
                self.suggestions, pool, applier, cache, screening_query_count, generator
            )

    def _start_measurements(self) -> list[RuleMeasurement]:
        """Return the measurements of the best supported rules, alternating between families."""
        by_support = sorted(
            self.suggestions, key=lambda rule: -self.suggestions[rule].total_support
        )
        rules = list(roundrobin(*map_reduce(by_support, _get_rule_group).values()))
        rules = rules[: self.config.max_rule_count]
        measurements = []
        for rule in rules:
            measurements += self._add_measurements(rule, self.suggestions[rule].support)
        return measurements

    def _add_measurements(
        self, rule: Rule, class_counts: Mapping[HeadClass, float]
    ) -> list[RuleMeasurement]:
        """Add a measurement for all rows, and for each of the most frequent of `class_counts`."""
        suggestion, measurements = self.suggestions[rule], []
        classes = sorted(class_counts, key=lambda head_class: -class_counts[head_class])
        for scope in (*classes[:MAX_CLASSES_PER_RULE], None):
            if (rule, scope) in self.measurements:
                continue
            positions = self.pool.list_positions(scope, rule.old)
            if len(positions) >= MIN_FLIPPED_ROW_COUNT:
                measurement = RuleMeasurement(rule, scope, positions, suggestion.position)
                if suggestion.edits and (scope is None or scope in suggestion.classes):
                    measurement.flip_edits[suggestion.position] = suggestion.edits
                self.measurements[rule, scope] = measurement
                measurements.append(measurement)
        return measurements

    def _extend_measurements(
        self, measurements: Sequence[RuleMeasurement], row_count: int, max_query_count: int
    ) -> None:
        """A rule may belong to another class than the one that suggested it. The answers for all
        rows therefore also extend the classes with most flips, which needs no query."""
        row_count = min(row_count, self.config.max_rows_per_rule)
        self.measurer.extend_measurements(measurements, row_count, max_query_count)
        for measurement in measurements:
            if measurement.scope is None and (rule := measurement.rule) in self.suggestions:
                counts = measurement.class_flip_counts.most_common(MAX_CLASSES_PER_RULE)
                recurring = {head_class: count for head_class, count in counts if count > 1}
                self._add_measurements(rule, recurring)
                self.measurer.extend_measurements(
                    filter(None, (self.measurements.get((rule, scope)) for scope in recurring)),
                    row_count,
                    self.cache.remaining_query_count,
                    measurement.last_position,
                )

    def _count_tests(self) -> int:
        """Count the measurements, and the other classes that a rule could have been assigned to."""
        class_count = len(self.pool.class_positions)
        return sum(
            max(min(class_count, item.row_count // MIN_FLIPPED_ROW_COUNT) - MAX_CLASSES_PER_RULE, 1)
            if item.scope is None
            else 1
            for item in self.measurements.values()
            if item.row_count
        )

    def _rank_promising_measurements(self) -> list[RuleMeasurement]:
        config, promising = self.config, []
        for measurement in self.measurements.values():
            if (suggestion := self.suggestions.get(measurement.rule)) and measurement.row_count:
                is_trial = measurement.row_count <= config.stage_row_counts[0]
                is_recurring = suggestion.total_support >= MIN_FLIPPED_ROW_COUNT
                if measurement.flip_rate > config.min_flip_rate or (is_trial and is_recurring):
                    promising.append(measurement)
        promising.sort(key=lambda item: -_estimate_severity(item))
        groups = map_reduce(promising, lambda item: _get_rule_group(item.rule))
        return list(roundrobin(*groups.values()))


def _get_rule_group(rule: Rule) -> tuple[str, bool]:
    """Fifty phrases that flip the same rows must not leave other rules without queries."""
    return get_family(rule.kind), rule.operation == "substitute"


def _estimate_severity(measurement: RuleMeasurement) -> float:
    shrunk_rate = measurement.flip_count / (measurement.row_count + 2)
    return measurement.applicable_row_count * shrunk_rate**2
