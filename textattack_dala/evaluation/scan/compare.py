"""`dala compare` on two scans."""

from collections import Counter, defaultdict
from pathlib import Path

from textattack_dala.evaluation.gate import Limits, Measurement, check_limit, resolve_limits
from textattack_dala.evaluation.metric_definitions import CLEAN_ERROR
from textattack_dala.evaluation.regression.comparable import build_comparison_error
from textattack_dala.evaluation.regression.compare import (
    TRANSITION_NAMES,
    RunComparison,
    check_clean_error,
    format_points,
)
from textattack_dala.evaluation.regression.paired import (
    EventPairCounts,
    RateChange,
    compute_rate_change,
)
from textattack_dala.evaluation.scan.gate import (
    ABSTENTION,
    DEFAULT_LIMIT_KEY,
    describe_scan_problems,
    expand_default_limit,
    list_applicable_names,
    measure_flip_rate,
)
from textattack_dala.evaluation.scan.paired import PairedMeans
from textattack_dala.evaluation.scan.pairing import MEAN_FLIP_RATE, PairedScans


class ScanComparison(RunComparison):
    """The result of `compare` on two scans.

    `changes` has each perturbation's flip rate, their mean, `abstention` and `clean_error`. In
    `moves`, a row falls if any of its samples flips.

    Example:
        >>> compare("runs/scan-old", "runs/scan-new").changes["typo"].interval
    """

    evidence_problems: list[str]
    """Why either scan is no evidence. `notes` includes them."""


def compare_scans(before: Path, after: Path, limits: Limits, beyond_noise: bool) -> ScanComparison:
    """Pair the scans by row. An unnamed limit applies to the increase of each perturbation."""
    scans = PairedScans([before, after])
    flip_names = [MEAN_FLIP_RATE, *scans.names]
    resolved_limits = resolve_limits(
        limits, DEFAULT_LIMIT_KEY, [*flip_names, ABSTENTION, CLEAN_ERROR], min_limit=-1
    )
    if DEFAULT_LIMIT_KEY in resolved_limits and scans.unshared_names:
        raise build_comparison_error(
            f"only one has {', '.join(scans.unshared_names)}. A limit without a name needs the "
            "same --perturbations in both."
        )
    means = defaultdict[str, PairedMeans](PairedMeans)
    clean_errors: EventPairCounts = Counter()
    transitions = Counter[tuple[bool, bool]]()
    for old, new in scans.generate_row_rates():
        for name in flip_names:
            means[name].add_values(old.flip_rates.get(name), new.flip_rates.get(name))
        means[ABSTENTION].add_values(old.abstention_rate, new.abstention_rate)
        clean_errors[old.is_clean_error, new.is_clean_error] += 1
        if old.flip_rates and new.flip_rates:
            transitions[old.flip_rates[MEAN_FLIP_RATE] > 0, new.flip_rates[MEAN_FLIP_RATE] > 0] += 1
    changes = {name: pair.compute_change() for name, pair in means.items()}
    changes[CLEAN_ERROR] = compute_rate_change(clean_errors)
    allows_abstention = ABSTENTION in resolved_limits
    checks = [
        check_limit(
            name,
            limit,
            _measure_scan_change(scans, name, changes[name], beyond_noise, allows_abstention),
        )
        for name, limit in expand_default_limit(resolved_limits, scans.summaries).items()
    ]
    if CLEAN_ERROR not in resolved_limits and changes[CLEAN_ERROR].interval:
        check = check_clean_error(clean_errors)
        if resolved_limits or check.failure:  # With no limit, passing this alone is no evidence.
            checks.append(check)
    problems = [
        f"{directory.path}: {problem}"
        for directory, summary in zip(scans.directories, scans.summaries, strict=True)
        if (problem := describe_scan_problems(summary))
    ]
    return ScanComparison(
        before=str(before),
        after=str(after),
        rows=scans.summaries[0].rows,
        headline=MEAN_FLIP_RATE,
        changes=changes,
        moves={transition: transitions[pair] for pair, transition in TRANSITION_NAMES.items()},
        newly_wrong_when_clean=clean_errors[False, True],
        notes=[*scans.notes, *problems],
        checks=checks,
        evidence_problems=problems,
    )


def _measure_scan_change(
    scans: PairedScans, name: str, change: RateChange, beyond_noise: bool, allows_abstention: bool
) -> Measurement:
    """A figure over all perturbations is evidence only if each that applies is."""
    names = (
        [name]
        if name in scans.names
        else []
        if name == CLEAN_ERROR
        else list_applicable_names(scans.summaries)
    )
    max_hidden_increase = 0.0
    for directory, summary in zip(scans.directories, scans.summaries, strict=True):
        measurements = [measure_flip_rate(summary, each, allows_abstention) for each in names]
        problems = [
            describe_scan_problems(summary),
            *(item.evidence_problem for item in measurements),
        ]
        if problem := next(filter(None, problems), None):
            return Measurement(None, evidence_problem=f"{directory.path}: {problem}")
        # Only the later scan's value remains: its refusals are what could hide an increase.
        max_hidden_increase = max(
            (item.max_hidden_increase for item in measurements),
            default=summary.counts.error / summary.rows,
        )
    if change.difference is None or change.interval is None:
        return Measurement(None)
    return Measurement(
        change.interval[0] if beyond_noise else change.difference,
        f"{name} changed by {format_points(change.difference)} points",
        max_hidden_increase=max_hidden_increase,
        format_value=format_points,
    )
