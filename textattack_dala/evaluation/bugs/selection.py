"""Select the measurements that are significant, and merge those that show the same fault."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from textattack_dala.evaluation.bugs.advice import get_family
from textattack_dala.evaluation.bugs.generalisation import list_general_rules
from textattack_dala.evaluation.bugs.measurement import MIN_FLIPPED_ROW_COUNT, RuleMeasurement
from textattack_dala.storage.bugs import BugConfig

MIN_GENERAL_RATE_RATIO = 0.8
"""A general rule replaces its special case if it flips at this fraction of the latter's rate."""
MIN_MERGED_RATE_RATIO = 0.5
"""A bug absorbs no rule that flips far more reliably than it does."""


@dataclass
class RuleCluster:
    """The measurement that a bug reports, and those that were merged into it."""

    primary: RuleMeasurement
    merged: list[RuleMeasurement] = field(default_factory=list)


def select_clusters(
    measurements: Iterable[RuleMeasurement], test_count: int, config: BugConfig
) -> list[RuleCluster]:
    """Return up to `config.max_bug_count` clusters, worst first, from `test_count` tests.

    Only rules with the same fix are merged: a phrase and a change of case that flip the same rows
    are two bugs.
    """
    significant = {
        (measurement.rule, measurement.scope): measurement
        for measurement in _select_significant(measurements, test_count, config)
    }
    special_cases: dict[RuleMeasurement, list[RuleMeasurement]] = {}
    for measurement in significant.values():
        general_measurements = (
            significant.get((rule, measurement.scope))
            for rule in list_general_rules(measurement.rule)
        )
        representative = next(
            (
                general
                for general in filter(None, general_measurements)
                if _is_explained_by(measurement, general)
            ),
            measurement,
        )
        special_cases.setdefault(representative, []).append(measurement)
    clusters: list[RuleCluster] = []
    for measurement in sorted(special_cases, key=_get_sort_key):
        cluster = _find_overlapping_cluster(measurement, clusters, config.min_overlap)
        if cluster is None:
            if len(clusters) == config.max_bug_count:
                continue
            clusters.append(cluster := RuleCluster(measurement))
        cluster.merged += special_cases[measurement]
    for cluster in clusters:
        by_rule = {item.rule: item for item in sorted(cluster.merged, key=_get_sort_key)[::-1]}
        by_rule.pop(cluster.primary.rule, None)
        cluster.merged = sorted(by_rule.values(), key=_get_sort_key)
    return clusters


def _select_significant(
    measurements: Iterable[RuleMeasurement], test_count: int, config: BugConfig
) -> list[RuleMeasurement]:
    """Apply the Benjamini-Hochberg procedure. A test without a measurement has a p-value of 1."""
    p_values = {
        measurement: measurement.compute_p_value(config.min_flip_rate)
        for measurement in measurements
        if len(measurement.flip_fractions.keys() | measurement.flip_edits.keys())
        >= MIN_FLIPPED_ROW_COUNT
    }
    ranked = sorted(p_values, key=p_values.__getitem__)
    significant_count = max(
        (
            rank
            for rank, measurement in enumerate(ranked, start=1)
            if p_values[measurement] * test_count <= rank * config.significance_level
        ),
        default=0,
    )
    return ranked[:significant_count]


def _get_sort_key(measurement: RuleMeasurement) -> tuple[float, bool, bool, bool]:
    """Ties go to one class, then to a typo, then to a rule that names its word."""
    rule = measurement.rule
    return -measurement.severity, measurement.scope is None, rule.kind != "typo", not rule.old


def _is_explained_by(special: RuleMeasurement, general: RuleMeasurement) -> bool:
    return general.flip_rate >= min(special.interval[0], MIN_GENERAL_RATE_RATIO * special.flip_rate)


def _find_overlapping_cluster(
    measurement: RuleMeasurement, clusters: Sequence[RuleCluster], min_overlap: float
) -> RuleCluster | None:
    """Return the cluster that flips most of the same rows, if all together flip enough of them.

    Rows that one of the clusters has not been measured on are left out.
    """
    family, flipped = get_family(measurement.rule.kind), measurement.flip_fractions
    overlaps = {}
    for index, cluster in enumerate(clusters):
        primary = cluster.primary
        is_comparable = primary.flip_rate >= MIN_MERGED_RATE_RATIO * measurement.interval[0]
        if is_comparable and get_family(primary.rule.kind) == family:
            known_flips = {*primary.flip_fractions, primary.excluded_position}
            if overlap := flipped.keys() & known_flips:
                overlaps[index] = overlap
    if not overlaps:
        return None
    covered = set[int]().union(*overlaps.values())
    best_index = max(overlaps, key=lambda index: len(overlaps[index]))
    last_position = clusters[best_index].primary.last_position
    comparable = covered | {position for position in flipped if position <= last_position}
    return clusters[best_index] if len(covered) >= min_overlap * len(comparable) else None
