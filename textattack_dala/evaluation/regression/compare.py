"""`dala compare`: two runs, paired by row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from textattack_dala.evaluation.gate import (
    Limits,
    Measurement,
    check_limit,
    compute_max_hidden_increase,
    resolve_limits,
)
from textattack_dala.evaluation.metric_definitions import (
    ABSTENTION,
    CLEAN_ABSTENTION,
    CLEAN_ERROR,
)
from textattack_dala.evaluation.regression import comparable
from textattack_dala.evaluation.regression.circularity import describe_circular_metrics
from textattack_dala.evaluation.regression.differences import list_attack_differences
from textattack_dala.evaluation.regression.events import (
    RowEvents,
    RunEvents,
    collect_replay_events,
    collect_run_events,
)
from textattack_dala.evaluation.regression.paired import (
    EventPairCounts,
    RateChange,
    compute_rate_change,
    count_events,
)
from textattack_dala.evaluation.reviews import compute_run_id
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.storage.checks import GatedResult, LimitCheck
from textattack_dala.storage.replay_directory import ReplayDirectory, open_single_run

TRANSITION_NAMES = {
    (True, False): "fixed",
    (True, True): "still_fall",
    (False, True): "newly_fall",
    (False, False): "never_fall",
}


@dataclass
class _HiddenRows:
    """Disjoint counts of the second run's rows that the gate's worst case turns into events."""

    uncounted: int = 0
    """Rows with a new gap, outside the metric's denominator."""
    inconclusive: int = 0
    """Rows with a new gap, inside the metric's denominator."""
    abstained: int = 0


class RunComparison(GatedResult):
    """The result of `compare`. Every metric is a fraction of rows for which lower is better.

    Example:
        >>> comparison.changes[comparison.headline].interval, comparison.gate_failure
    """

    before: str
    after: str
    rows: int
    headline: str
    changes: dict[str, RateChange]
    moves: dict[str, int]
    """Counts of the rows that both runs attacked, by the transition of the headline event.

    A row is not counted if it has a coverage gap in either run, or if edits drove it to an
    abstention in the second run.
    """
    newly_wrong_when_clean: int
    notes: list[str]


def compare(
    before: str | Path, after: str | Path, *, fail_above: Limits = None, beyond_noise: bool = False
) -> RunComparison:
    """Pair two runs by row, and compute the change of each metric with its 95% interval.

    Args:
        before: The directory of the earlier run or replay.
        after: The directory of the later run or replay.
        fail_above: The maximum increase of the headline, or a mapping from metric name or edit
            kind to maximum increase. A significant increase of "clean_error" also fails the gate,
            unless that metric has a limit. New abstentions count against each limit, unless
            "abstention" has one.
        beyond_noise: Fail a limit only if the whole interval is above it.

    Returns:
        The change of each metric, and the outcome of the gate in `gate_failure`.

    Example:
        >>> compare("runs/before", "runs/after", fail_above={"typo": 0.02}).changes["valid_asr"]
    """
    before, after = Path(before), Path(after)
    has_replay = ReplayDirectory(before).exists or ReplayDirectory(after).exists
    first, second, headline, notes = (
        _load_replay_pair(before, after)
        if has_replay
        else _load_run_pair(before, after, fail_above not in (None, {}))
    )
    names = sorted(dict.fromkeys(first.metric_names + second.metric_names), key=CLEAN_ERROR.__eq__)
    pairs = {name: _count_event_pairs(first, second, name) for name in names}
    limits, checks = resolve_limits(fail_above, headline, names, min_limit=-1), []
    for name, limit in limits.items():
        problem = _describe_unmeasured_metric(name, first, before)
        if problem := problem or _describe_unmeasured_metric(name, second, after):
            measurement = Measurement(None, evidence_problem=problem)
        else:
            hidden_rows = _count_hidden_rows(first, second, name, ABSTENTION not in limits)
            measurement = _measure_change(name, pairs[name], hidden_rows, beyond_noise)
        checks.append(check_limit(name, limit, measurement))
    if not has_replay and CLEAN_ERROR not in limits:
        check = check_clean_error(pairs[CLEAN_ERROR])
        if limits or check.failure:  # With no limit, passing this alone is no evidence.
            checks.append(check)
    for events, path in (first, before), (second, after):
        notes += filter(None, [_describe_unmeasured_metric(headline, events, path)])
        if gap_count := sum(bool(row.gap) for row in events.rows.values()):
            notes.append(f"Rows of {path} that are not covered or in error: {gap_count}.")
    row_pairs = _pair_rows(first, second)
    if abstention_count := sum(_is_new_abstention(old, new, headline) for old, new in row_pairs):
        notes.append(
            f"Rows that edits newly drive to an abstention: {abstention_count}. They are not "
            f"fixed, and count against a gate unless it has --fail-above {ABSTENTION}=LIMIT."
        )
    transitions = _count_event_pairs(first, second, headline, only_conclusive=True)
    return RunComparison(
        before=str(before),
        after=str(after),
        rows=len(first.rows),
        headline=headline,
        changes={name: compute_rate_change(counts) for name, counts in pairs.items()},
        moves={transition: transitions[pair] for pair, transition in TRANSITION_NAMES.items()},
        newly_wrong_when_clean=pairs[CLEAN_ERROR][False, True],
        notes=notes,
        checks=checks,
    )


def _load_run_pair(
    before: Path, after: Path, is_gated: bool
) -> tuple[RunEvents, RunEvents, str, list[str]]:
    paths = before, after
    runs = list(map(open_single_run, paths))
    summaries = [summarise_run(run) for run in runs]
    for path, summary in zip(paths, summaries, strict=True):
        comparable.check_run(path, summary)
    old, new = (summary.settings for summary in summaries)
    comparable.check_settings(old, new, is_gated)
    # A third-party attack does not list its edit kinds, so they are inferred from its findings.
    shared_kinds = []
    if old.attack == new.attack and not old.edits:
        shared_kinds = [kind for summary in summaries for kind in summary.by_kind]
    notes = []
    if differences := list_attack_differences(old, new):
        notes.append(
            f"The attacks differ in {'; '.join(differences)}, so the change is not the model's "
            "alone."
        )
    if old.created_format != new.created_format:
        notes.append(
            "The runs are from different versions of textattack-dala, which offer different "
            "edits. Attack the older run's model again."
        )
    normalised_paths = [
        path for path, run in zip(paths, (old, new), strict=True) if run.victim.undoes_typos
    ]
    notes += filter(None, [describe_circular_metrics(normalised_paths, [*old.edits, *new.edits])])
    headlines = {summary.headline for summary in summaries}
    if len(headlines) > 1:
        headlines = {"valid_asr" if headlines == {"valid_asr", "valid_nasr"} else "asr"}
        notes.append("The runs have different headlines, so this one ignores the detectors.")
    (headline,) = headlines
    first, second = (
        collect_run_events(run, summary, headline, dict.fromkeys([*summary.by_kind, *shared_kinds]))
        for run, summary in zip(runs, summaries, strict=True)
    )
    comparable.check_rows(first, second, old, new)
    return first, second, headline, notes


def _load_replay_pair(before: Path, after: Path) -> tuple[RunEvents, RunEvents, str, list[str]]:
    """Load two replays of the same findings, or a run and a replay of it."""
    earlier, later = ReplayDirectory(before), ReplayDirectory(after)
    if not later.exists:
        raise comparable.build_comparison_error(
            f"{before} is a replay, and {after} is not. Name the run first."
        )
    if (
        not earlier.exists
        and compute_run_id(open_single_run(before).settings) != later.settings.run
    ):
        raise comparable.build_comparison_error(
            f"{after} is a replay of another run than {before}."
        )
    if earlier.exists and earlier.settings.findings_digest != later.settings.findings_digest:
        raise comparable.build_comparison_error("they are replays of other findings.")
    first = collect_replay_events(
        (earlier if earlier.exists else later).read_rows(), None, not earlier.exists
    )
    note = "A replay asks only the old findings. Attack the new model to look for others."
    return (
        first,
        collect_replay_events(later.read_rows(), later.summary.separation_problem),
        "unfixed",
        [note],
    )


def _count_event_pairs(
    first: RunEvents, second: RunEvents, name: str, only_conclusive: bool = False
) -> EventPairCounts:
    pairs: EventPairCounts = Counter(
        (old.events.get(name), new.events.get(name))
        for old, new in _pair_rows(first, second)
        if not (only_conclusive and (old.gap or new.gap or name in new.abstained_metrics))
    )
    if name == CLEAN_ERROR:
        before, after = first.control_errors, second.control_errors
        pairs.update((before[index], after[index]) for index in before.keys() & after.keys())
    return pairs


def _pair_rows(first: RunEvents, second: RunEvents) -> Iterator[tuple[RowEvents, RowEvents]]:
    return ((row, second.rows[index]) for index, row in first.rows.items())


def _count_hidden_rows(
    first: RunEvents, second: RunEvents, name: str, include_abstentions: bool
) -> _HiddenRows:
    """Count each row of `second` that could hide an increase once. A gap in both runs cannot."""
    counts = _HiddenRows()
    for old, new in _pair_rows(first, second):
        has_new_gap = new.gap == "error" or new.gap not in (None, old.gap)
        if has_new_gap and name not in new.events:
            counts.uncounted += 1
        elif has_new_gap and name not in (CLEAN_ERROR, CLEAN_ABSTENTION):
            counts.inconclusive += not new.events[name]
        elif include_abstentions:
            counts.abstained += _is_new_abstention(old, new, name)
    return counts


def _is_new_abstention(old: RowEvents, new: RowEvents, name: str) -> bool:
    return name in new.abstained_metrics and name not in old.abstained_metrics


def check_clean_error(pairs: EventPairCounts) -> LimitCheck:
    """Apply the default limit on clean error: the lower bound of its change must not exceed 0."""
    change = compute_rate_change(pairs)
    lower_bound = change.interval[0] if change.interval else 0
    check = check_limit(CLEAN_ERROR, 0, Measurement(lower_bound))
    if check.failure:
        check.failure = (
            f"{CLEAN_ERROR} rose from {change.before:.1%} to {change.after:.1%}, which is beyond "
            f"noise. To allow a rise, pass --fail-above {CLEAN_ERROR}=LIMIT."
        )
    return check


def _describe_unmeasured_metric(name: str, events: RunEvents, path: Path) -> str | None:
    missing_kind = (
        None if name in events.metric_names else "its attack did not use that kind of edit"
    )
    reason = events.problems.get(name) or missing_kind
    return reason and f"{name} was not measured in {path}: {reason}."


def _measure_change(
    name: str, pairs: EventPairCounts, hidden_rows: _HiddenRows, beyond_noise: bool
) -> Measurement:
    change = compute_rate_change(pairs)
    if change.difference is None or change.interval is None:
        return Measurement(None)
    count, total = count_events(pairs, 1)
    return Measurement(
        change.interval[0] if beyond_noise else change.difference,
        f"{name} changed by {format_points(change.difference)} points",
        max_hidden_increase=compute_max_hidden_increase(
            count / total,
            total,
            hidden_rows.uncounted,
            hidden_rows.inconclusive + hidden_rows.abstained,
        ),
        abstention_count=hidden_rows.abstained,
        format_value=format_points,
    )


def format_points(difference: float) -> str:
    return f"{100 * difference:+.1f}"
