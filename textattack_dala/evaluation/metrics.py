"""Compute the summary of a run from its graded records. docs/metrics.md defines the metrics."""

import statistics
from collections.abc import Callable, Iterable
from typing import Any, get_args

import numpy as np

from textattack_dala.domain.defaults import DEFAULT_AIM
from textattack_dala.domain.record import CoverageGap, Record
from textattack_dala.domain.statistics import (
    MIN_JUDGE_ADJUSTED_ACCURACY,
    compute_mean,
    compute_mean_recall,
    compute_rate,
    compute_wilson_interval,
    is_above_chance,
)
from textattack_dala.evaluation.accumulator import CountAndTotal, MetricAccumulator
from textattack_dala.evaluation.metric_definitions import (
    ABSTENTION_METRICS,
    BUDGET_METRICS,
    CLEAN_ERROR,
    EDIT_METRICS,
    QUERY_METRICS,
    SCALAR_METRICS,
)
from textattack_dala.evaluation.separation import find_separation_problem
from textattack_dala.evaluation.summary_notes import list_summary_notes
from textattack_dala.storage.settings import RunSettings
from textattack_dala.storage.summary import ClassSummary, Coverage, Headline, RowCounts, Summary

EVASION_PRESETS = ("evade", "paper")
"""Their edits seldom keep the meaning, so a valid rate would be near zero for any victim."""
_COUNTED_EVENTS = (
    *("succeeded", "failed", "skipped", "error", "unmeasured", "inconclusive", "label_confirmed"),
    *("unlabelled", "empty", "undetected", "abstained", "clean_abstained"),
)
_UNDEFINED: CountAndTotal = (0, 0)


def compute_rate_fields(**fractions: CountAndTotal | dict[str, CountAndTotal]) -> dict[str, Any]:
    """Convert `fractions` to the fields of a `RatesWithIntervals`."""

    def apply_statistic(statistic: Callable[[int, int], Any]) -> dict[str, Any]:
        return {
            name: {key: statistic(*fraction) for key, fraction in value.items()}
            if isinstance(value, dict)
            else statistic(*value)
            for name, value in fractions.items()
        }

    return {**apply_statistic(compute_rate), "intervals": apply_statistic(compute_wilson_interval)}


def summarise_records(records: Iterable[Record], settings: RunSettings) -> Summary:
    """Compute the summary of `records` in one pass, without reviews and package versions."""
    accumulator = MetricAccumulator(records, settings)
    get_count, values = accumulator.get_count, accumulator.values
    coverage = _measure_coverage(accumulator)
    separation_problem = find_separation_problem(accumulator.clean_predictions, settings)
    missing_verdicts = accumulator.describe_missing_verdicts(undetected_only=True)
    missing_detectors = None if settings.finding_detectors else "no detector watched"
    is_judged = not accumulator.describe_missing_verdicts(undetected_only=settings.must_evade)
    perplexity_ratios = values["perplexity_ratio"]
    return Summary(
        **_compute_rates(accumulator, settings),
        rows=get_count("rows"),
        counts=RowCounts(
            **{event: get_count(event) for event in _COUNTED_EVENTS},
            valid=get_count("finding") if is_judged else None,
        ),
        headline=_choose_headline(accumulator, settings),
        coverage=coverage,
        hidden_abstentions=accumulator.hidden_abstentions,
        balanced_accuracy=(
            accumulator.clean_predictions.balanced_accuracy if settings.has_labels else None
        ),
        separation_problem=separation_problem,
        noisy_detectors=accumulator.find_noisy_detectors(),
        valid_nasr_undefined_because=missing_verdicts or missing_detectors,
        judge_accuracy=compute_rate(
            get_count("judge_correct"), get_count("graded") if settings.label_judge else 0
        ),
        auroc={name: _compute_auroc(accumulator, name) for name in settings.detectors},
        queries=compute_mean(values["queries"]),
        confirmation_queries=int(sum(values["confirmation_queries"])),
        words_changed=compute_mean(values["words_changed"]),
        share_of_words_changed=compute_mean(values["fraction_changed"]),
        similarity=compute_mean(values["similarity"]),
        perplexity_ratio=statistics.median(perplexity_ratios) if perplexity_ratios else None,
        seconds=round(sum(values["seconds"]), 3),
        by_class=[
            ClassSummary(
                **_compute_rates(accumulator, settings, label),
                label=label,
                name=name,
                rows=get_count("graded", label) + get_count("control", label),
            )
            for label, name in enumerate(settings.label_names)
        ],
        notes=list_summary_notes(accumulator, settings, coverage, separation_problem),
        settings=settings,
        seed=settings.seed,
    )


def _choose_headline(accumulator: MetricAccumulator, settings: RunSettings) -> Headline:
    """Fall back to a metric that ignores detectors if `finding_detectors` is empty or noisy."""
    detectors = set(settings.finding_detectors)
    is_detection_reliable = detectors and detectors.isdisjoint(accumulator.find_noisy_detectors())
    if (settings.preset or {}).get("name") not in EVASION_PRESETS:
        return "valid_nasr" if settings.must_evade and is_detection_reliable else "valid_asr"
    if not is_detection_reliable:
        return "asr"
    return "nasr.both" if detectors == settings.detectors.keys() & DEFAULT_AIM else "nasr.aimed"


def _measure_coverage(accumulator: MetricAccumulator) -> Coverage:
    gaps = {
        gap: row_count
        for gap in get_args(CoverageGap)
        if (row_count := accumulator.get_count(f"gap.{gap}"))
    }
    eligible_row_count = sum(map(accumulator.get_count, ("attacked", "unmeasured", "error")))
    return Coverage(
        rate=compute_rate(eligible_row_count - sum(gaps.values()), eligible_row_count),
        eligible_row_count=eligible_row_count,
        gaps=gaps,
        truncated_row_count=accumulator.get_count("truncated"),
    )


def _find_undefined_metrics(accumulator: MetricAccumulator, settings: RunSettings) -> set[str]:
    """Return the metrics that lack a judge or a detector, whatever their denominator is."""
    undefined = set[str]()
    if accumulator.get_count("unjudged"):
        undefined |= {"valid_asr", "valid_asr_spelled", *BUDGET_METRICS}
    if accumulator.get_count("uncounted_queries"):  # A file of results may omit the counts.
        undefined.update(QUERY_METRICS)
    if accumulator.get_count("unjudged_undetected"):
        undefined |= {"valid_nasr", "valid_nasr_spelled"}
    if not settings.finding_detectors:
        undefined.add("valid_nasr")
    if settings.detectors.keys().isdisjoint(DEFAULT_AIM):
        undefined |= {"nasr.both", "dr.both"}
    judge_accuracy = compute_mean_recall(
        accumulator.counts["judge_correct"], accumulator.counts["graded"]
    )
    is_judge_reliable = settings.label_check or is_above_chance(
        judge_accuracy, len(settings.label_names), MIN_JUDGE_ADJUSTED_ACCURACY
    )
    if settings.guard_problem or not is_judge_reliable:
        undefined.add("label_kept_nasr")
    return undefined


def _compute_rates(
    accumulator: MetricAccumulator, settings: RunSettings, label: int | None = None
) -> dict[str, Any]:
    """Return the `RatesWithIntervals` fields of class `label`, or of the whole run."""
    undefined = _find_undefined_metrics(accumulator, settings)
    headline = _choose_headline(accumulator, settings)

    def get_fraction(metric: str) -> CountAndTotal:
        return _UNDEFINED if metric in undefined else accumulator.get_fraction(metric, label)

    def get_fractions_by_key(metrics: Iterable[str]) -> dict[str, CountAndTotal]:
        return {metric.partition(".")[2]: get_fraction(metric) for metric in metrics}

    def get_count(event: str) -> int:
        return accumulator.get_count(event, label)

    def get_kind_fraction(kind: str) -> CountAndTotal:
        is_defined = headline not in undefined
        return accumulator.get_kind_fraction(headline, kind, label) if is_defined else _UNDEFINED

    error_count, graded_count = get_fraction(CLEAN_ERROR)
    correct_count, unmeasured_count = graded_count - error_count, get_count("unmeasured")
    broken_count = get_count("succeeded") + get_count("only_abstained")
    detectors = list(dict.fromkeys([*DEFAULT_AIM, *(settings.detectors if label is None else ())]))
    detector_groups = [*detectors, "both", *(["aimed"] if headline == "nasr.aimed" else [])]
    kinds = [*settings.edits, *sorted(accumulator.kinds_by_headline[headline])]
    return compute_rate_fields(
        **{metric: get_fraction(metric) for metric in (*SCALAR_METRICS, *ABSTENTION_METRICS)},
        valid_asr_edits=get_fractions_by_key(EDIT_METRICS),
        valid_asr_queries=get_fractions_by_key(QUERY_METRICS),
        clean_accuracy=(
            correct_count + get_count("control_correct"),
            graded_count + get_count("control"),
        ),
        accuracy_under_attack=(
            max(correct_count - broken_count - unmeasured_count, 0),
            graded_count - unmeasured_count,
        ),
        nasr={name: get_fraction(f"nasr.{name}") for name in detector_groups},
        dr={name: get_fraction(f"dr.{name}") for name in detector_groups},
        false_alarm_rate={name: get_fraction(f"false_alarm_rate.{name}") for name in detectors},
        by_kind={kind: get_kind_fraction(kind) for kind in kinds},
    )


def _compute_auroc(accumulator: MetricAccumulator, detector: str) -> float | None:
    clean_scores = np.sort(accumulator.values[f"original.{detector}"])
    adversarial_scores = accumulator.values[f"adversarial.{detector}"]
    if not adversarial_scores:
        return None
    # The Mann-Whitney U statistic, with ties as 0.5. Importing scikit-learn takes two seconds.
    ranks = [np.searchsorted(clean_scores, adversarial_scores, side) for side in ("left", "right")]
    return float(np.mean(ranks) / len(clean_scores))
