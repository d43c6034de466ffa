"""Reduce a scan to the measurements on which `check_limit` decides."""

from collections.abc import Collection, Sequence

from textattack_dala.evaluation.gate import (
    MAX_GAP_FRACTION,
    MAX_UNUSABLE_FRACTION,
    Limits,
    Measurement,
    check_limit,
    resolve_limits,
)
from textattack_dala.storage.checks import LimitCheck
from textattack_dala.storage.scan import PerturbationSummary, ScanSummary

ABSTENTION = "abstention"
"""The name of a limit on the highest abstention rate of any perturbation."""
DEFAULT_LIMIT_KEY = ""
MAX_ABSTENTION_RATE = 0.5
"""Above this, a flip rate is no evidence unless `ABSTENTION` has a limit of its own."""


def resolve_scan_limits(limits: Limits, names: Collection[str]) -> dict[str, float]:
    """Validate the limits of a scan of the perturbations `names`."""
    return resolve_limits(limits, DEFAULT_LIMIT_KEY, [*names, ABSTENTION], min_limit=0)


def list_applicable_names(summaries: Sequence[ScanSummary]) -> list[str]:
    """Return the shared perturbations that apply to a row or, if none does, all shared ones."""
    names = [
        name
        for name in summaries[0].perturbations
        if all(name in summary.perturbations for summary in summaries)
    ]
    return [
        name
        for name in names
        if any(summary.perturbations[name].applicable_row_count for summary in summaries)
    ] or names


def expand_default_limit(
    limits: dict[str, float], summaries: Sequence[ScanSummary], explicit_names: Sequence[str] = ()
) -> dict[str, float]:
    """Give the unnamed limit to each perturbation of `summaries` that has none of its own.

    A perturbation that applies to no row is left out, unless it is in `explicit_names`.
    """
    if DEFAULT_LIMIT_KEY not in limits:
        return limits
    limited_names = [*list_applicable_names(summaries), *explicit_names]
    expanded = dict.fromkeys(limited_names, limits[DEFAULT_LIMIT_KEY]) | limits
    del expanded[DEFAULT_LIMIT_KEY]
    return expanded


def check_scan(
    summary: ScanSummary, limits: dict[str, float], explicit_names: Sequence[str] = ()
) -> list[LimitCheck]:
    """Apply the result of `resolve_scan_limits` to `summary`."""
    return [
        check_limit(
            name,
            limit,
            _measure_abstention(summary)
            if name == ABSTENTION
            else measure_flip_rate(summary, name, ABSTENTION in limits),
        )
        for name, limit in expand_default_limit(limits, [summary], explicit_names).items()
    ]


def list_scan_problems(summary: ScanSummary) -> list[str]:
    """Return every reason why no figure of `summary` is evidence of robustness, as clauses."""
    counts, row_count, problems = summary.counts, summary.rows, []
    if row_count < summary.settings.rows:
        problems.append(f"it is unfinished ({row_count} of {summary.settings.rows} rows are done)")
    if summary.separation_problem:
        problems.append(summary.separation_problem)
    if counts.error > MAX_GAP_FRACTION * row_count:
        problems.append(f"the victim refused {counts.error:,} of {row_count:,} rows")
    unusable_count = counts.empty + counts.unlabelled + counts.abstained
    if unusable_count > MAX_UNUSABLE_FRACTION * row_count:
        problems.append(
            f"{unusable_count:,} of {row_count:,} rows are empty or unlabelled, or the victim "
            "abstains on them"
        )
    return problems


def measure_flip_rate(summary: ScanSummary, name: str, allows_abstention: bool) -> Measurement:
    """Measure the perturbation `name`. In the worst case, each refused text is a flip."""
    result = summary.perturbations[name]
    problem = describe_scan_problems(summary) or _find_perturbation_problem(
        name, result, allows_abstention
    )
    if result.flip_rate is None:
        return Measurement(None, evidence_problem=problem)
    return Measurement(
        result.flip_rate,
        f"{name} flips {result.flip_rate:.2%}",
        problem,
        max((result.max_flip_rate or 0) - result.flip_rate, 0),
        f"the victim refused {summary.counts.error:,} rows and {result.error_count:,} samples",
        "{:.2%}".format,
    )


def describe_scan_problems(summary: ScanSummary) -> str | None:
    problems = list_scan_problems(summary)
    return f"The scan is no evidence: {'; and '.join(problems)}." if problems else None


def _find_perturbation_problem(
    name: str, result: PerturbationSummary, allows_abstention: bool
) -> str | None:
    if not result.applicable_row_count:
        return f"{name} was not measured: it applies to no row."
    if result.error_count > MAX_GAP_FRACTION * (result.error_count + result.sample_count):
        return f"{name} is no evidence: the victim refused {result.error_count:,} of its samples."
    if not result.row_count:
        return f"{name} was not measured: the victim gets none of its rows right."
    if (result.abstention_rate or 0) > MAX_ABSTENTION_RATE and not allows_abstention:
        return (
            f"{name} is no evidence: the victim abstains on {result.abstention_rate:.0%} of its "
            f"samples. To allow that, pass --fail-above {ABSTENTION}=LIMIT."
        )
    return None


def _measure_abstention(summary: ScanSummary) -> Measurement:
    rates = {
        name: result.abstention_rate
        for name, result in summary.perturbations.items()
        if result.abstention_rate is not None
    }
    if not rates:
        return Measurement(None, evidence_problem=describe_scan_problems(summary))
    name = max(rates, key=rates.__getitem__)
    result = summary.perturbations[name]
    return Measurement(
        rates[name],
        f"The victim abstains on {rates[name]:.1%} of the samples of {name}",
        describe_scan_problems(summary) or _find_perturbation_problem(name, result, True),
    )
