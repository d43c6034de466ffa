"""The gate of `attack`, `compare` and `replay`. It passes only on positive evidence.

Each command reduces a metric to a `Measurement`, and `check_limit` makes the decision.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.gaps import MIN_QUERY_BUDGET
from textattack_dala.domain.record import PAPER_DETECTORS
from textattack_dala.evaluation.metric_definitions import (
    ABSTENTION_METRICS,
    BUDGET_METRICS,
    BY_KIND_PREFIX,
    QUERY_METRICS,
    list_gate_metrics,
)
from textattack_dala.storage.checks import LimitCheck
from textattack_dala.storage.summary import Summary

MAX_GAP_FRACTION, MAX_UNUSABLE_FRACTION = 0.05, 0.5
Limits = float | Mapping[str, float] | None
"""A float, or the key "", limits the headline. An edit kind needs no `by_kind.` prefix."""


@dataclass(frozen=True)
class Measurement:
    """The value of a metric, and the reasons for which it may understate the true value."""

    value: float | None
    """The value that is compared with the limit: a rate, or its change. None if undefined."""
    description: str = ""
    """A clause that states `value`, as in "valid_asr is 75.0%"."""
    evidence_problem: str | None = None
    """A sentence that states why the measurement is no evidence. It fails every limit."""
    max_hidden_increase: float = 0.0
    """The increase of `value` if every row with a coverage gap counted against the model."""
    gap_description: str = ""
    format_value: Callable[[float], str] = "{:.1%}".format
    abstention_count: int = 0
    """The rows that count in `max_hidden_increase` because edits drove them to an abstention."""

    @property
    def gap_title(self) -> str:
        return (
            "not covered, in error or abstained on"
            if self.abstention_count
            else "not covered or in error"
        )


def check_limit(name: str, limit: float, measurement: Measurement) -> LimitCheck:
    """Pass only if `measurement` is evidence, and its worst case does not exceed `limit`."""
    value, problem = measurement.value, measurement.evidence_problem
    excess = f"above the limit of {measurement.format_value(limit)}"
    if value is None:
        failure: str | None = problem or f"{name} is undefined."
    elif _is_above_limit(value, limit):
        failure = " ".join(filter(None, [f"{measurement.description}, {excess}.", problem]))
    elif not problem and _is_above_limit(value + measurement.max_hidden_increase, limit):
        worst_case = measurement.format_value(value + measurement.max_hidden_increase)
        gaps = measurement.gap_description and f": {measurement.gap_description}"
        failure = (
            f"{measurement.description}, but the rows that are {measurement.gap_title} could make "
            f"it {worst_case}, {excess}{gaps}."
        )
    else:
        failure = problem
    return LimitCheck(name=name, limit=limit, failure=failure)


def compute_max_hidden_increase(
    rate: float, row_count: int, uncounted_count: int, undecided_count: int
) -> float:
    """Return how far `rate`, over `row_count` rows, rises in the worst case.

    That adds `uncounted_count` rows that are events to the denominator, and turns
    `undecided_count` of the rows that are already in it into events.
    """
    if not (uncounted_count or undecided_count):
        return 0.0
    increase = ((1 - rate) * uncounted_count + undecided_count) / (row_count + uncounted_count)
    return min(increase, 1 - rate)


def _is_above_limit(value: float, limit: float) -> bool:
    """Ignore floating-point error, so that 0.32 - 0.30 does not exceed 0.02."""
    return round(value - limit, 12) > 0


def resolve_limits(
    limits: Limits, headline: str, metric_names: Collection[str], min_limit: float
) -> dict[str, float]:
    """Validate `limits`, and return the strictest one for each of `metric_names` that it names."""
    if limits is None:
        return {}
    resolved: dict[str, float] = {}
    for key, limit in (limits if isinstance(limits, Mapping) else {"": limits}).items():
        is_kind = key not in metric_names and BY_KIND_PREFIX + key in metric_names
        name = BY_KIND_PREFIX + key if is_kind else key or headline
        if key and name not in metric_names:
            choices = ", ".join(choice.removeprefix(BY_KIND_PREFIX) for choice in metric_names)
            raise DalaError(f"--fail-above must name one of {choices}; got {key!r}.")
        if not min_limit <= limit <= 1:
            raise DalaError(
                f"--fail-above must be a fraction from {min_limit:g} to 1 (0.05 is 5%); "
                f"got {limit:g}."
            )
        resolved[name] = min(limit, resolved.get(name, 1))
    return resolved


@dataclass(frozen=True)
class Gate:
    """A limit on one metric of an attack run.

    Args:
        limit: The maximum value of the metric, as a fraction. With None, every run passes.
        metric: A name that --fail-metric accepts. Defaults to the summary's headline.
        abstention_limit: The maximum of "abstention" and of "clean_abstention". With None, each
            row that edits drove to an abstention counts against `limit`.

    Example:
        >>> Gate(0.3, "valid_nasr").find_failure(run.summary)
        'valid_nasr is 37.5%, above the limit of 30.0%.'
    """

    limit: float | None = None
    metric: str | None = None
    abstention_limit: float | None = None

    def __post_init__(self) -> None:
        for limit in self.limit, self.abstention_limit:
            resolve_limits(limit, "", (), min_limit=0)  # No rate exceeds NaN, or a percentage.
        if self.limit is None and self.abstention_limit is not None:
            raise DalaError("--fail-abstention-above needs --fail-above, the limit on flips.")

    def check_metric(self, detectors: Iterable[str]) -> None:
        """Raise `DalaError` unless a run with these `detectors` has `metric`."""
        choices = list_gate_metrics(detectors)
        if self.metric not in (None, *choices):
            raise DalaError(f"--fail-metric is one of {', '.join(choices)}; got {self.metric!r}.")

    def find_failure(self, summary: Summary) -> str | None:
        """Apply the gate to a run.

        Args:
            summary: The summary of the run.

        Returns:
            The reason why the gate fails, or None if it passes.
        """
        if self.limit is None:
            return None
        metric, abstention_limit = self.metric or summary.headline, self.abstention_limit
        abstention_counts = summary.hidden_abstentions if abstention_limit is None else {}
        abstention_count = abstention_counts.get(metric, 0)
        checks = [check_limit(metric, self.limit, _measure_run(summary, metric, abstention_count))]
        if abstention_limit is not None:
            checks += [
                check_limit(name, abstention_limit, Measurement(rate, f"{name} is {rate:.1%}"))
                for name in ABSTENTION_METRICS
                if (rate := summary.get_rate(name))
            ]
        return " ".join(check.failure for check in checks if check.failure) or None


def _measure_run(summary: Summary, metric: str, abstention_count: int) -> Measurement:
    value, counts = summary.get_rate(metric), summary.counts
    problems = list_evidence_problems(summary, metric)
    problem = f"The run is no evidence: {'; and '.join(problems)}." if problems else None
    if value is None:
        return Measurement(None, evidence_problem=problem)
    # A summary.json without `label_confirmed` has 0 there.
    row_count = (metric == "label_kept_nasr" and counts.label_confirmed) or counts.attacked
    undecided_count = counts.inconclusive + abstention_count
    gaps = [summary.coverage.describe_gaps()]
    if abstention_count:
        gaps.append(
            f"{abstention_count:,} of {counts.attacked:,} attacked rows were driven to an "
            "abstention (--fail-abstention-above gives those a limit of their own)"
        )
    return Measurement(
        value,
        f"{metric} is {value:.1%}",
        problem,
        compute_max_hidden_increase(value, row_count, counts.uncounted, undecided_count),
        "; ".join(filter(None, gaps)),
        abstention_count=abstention_count,
    )


def list_evidence_problems(summary: Summary, metric: str | None = None) -> list[str]:
    """Return every reason why `summary` is no evidence of robustness, each as a clause.

    With a `metric`, the reasons why that rate is undefined or misleading are included.
    """
    counts, coverage, row_count = summary.counts, summary.coverage, summary.rows
    problems = []
    if row_count < summary.settings.rows:
        problems.append(f"it is unfinished ({row_count} of {summary.settings.rows} rows are done)")
    if summary.separation_problem:
        problems.append(summary.separation_problem)
    if coverage.gap_count > MAX_GAP_FRACTION * coverage.eligible_row_count:
        problems.append(
            f"coverage is {coverage.rate:.1%}, under {1 - MAX_GAP_FRACTION:.0%} "
            f"({coverage.describe_gaps()})"
        )
    elif (query_budget := summary.settings.query_budget) and query_budget < MIN_QUERY_BUDGET:
        # Rows whose flips are all refused or flagged have no gap, however short their search was.
        problems.append(f"--query-budget is {query_budget}, under {MIN_QUERY_BUDGET}")
    unusable_count = counts.empty + counts.unlabelled + counts.clean_abstained
    if unusable_count > MAX_UNUSABLE_FRACTION * row_count:
        causes = (
            "empty, unlabelled or abstained on" if counts.clean_abstained else "empty or unlabelled"
        )
        problems.append(f"{unusable_count} of {row_count} rows were skipped as {causes}")
    if not coverage.eligible_row_count:
        problems.append("no row was attacked")
    if metric and counts.attacked and (problem := _find_metric_problem(summary, metric)):
        problems.append(problem)
    return problems


def _find_metric_problem(summary: Summary, metric: str) -> str | None:
    detectors = _get_detectors(summary, metric)
    if summary.get_rate(metric) is None:
        cause = "some successes have no verdict" if summary.settings.judge else "no judge was asked"
        if metric == "label_kept_nasr":
            cause = (
                summary.settings.label_judge_unfit or "it needs --task, or a classifier as --judge"
            )
        elif metric in QUERY_METRICS and summary.valid_asr is not None:
            cause = "the results have no query counts"
        elif "nasr" in metric and not detectors:
            cause = "no such detector watched"
        return f"{metric} is undefined, as {cause}"
    if noisy := [name for name in summary.noisy_detectors if name in detectors]:
        return (
            f"{' and '.join(noisy)} flagged far more clean rows than --false-alarm-rate allows, so "
            f"{metric} is too low"
        )
    return None


def _get_detectors(summary: Summary, metric: str) -> set[str]:
    """Return the run's detectors that `metric` depends on."""
    settings, name = summary.settings, metric.partition(".")[2]
    if name in ("", "aimed") or metric in BUDGET_METRICS:
        return set(settings.finding_detectors) if "nasr" in metric else set()
    return settings.detectors.keys() & (PAPER_DETECTORS if name == "both" else {name})
