"""Reduce the records of a run to counts and scalar values in one pass. No text is retained."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import get_args

from textattack_dala.domain.false_alarms import is_false_alarm_rate_excessive
from textattack_dala.domain.record import Record
from textattack_dala.evaluation.metric_definitions import (
    ABSTENTION_METRICS,
    BUDGET_METRICS,
    CLEAN_ERROR,
    SCALAR_METRICS,
    evaluate_metric,
    has_clean_abstention,
    is_attacked,
    is_hidden_by_abstention,
    list_gate_metrics,
)
from textattack_dala.evaluation.separation import CleanPredictions
from textattack_dala.inference.predictions import NO_ANSWER
from textattack_dala.storage.settings import RunSettings
from textattack_dala.storage.summary import Headline

type CountAndTotal = tuple[int, int]
"""The numerator and the denominator of a rate."""
_HEADLINES: tuple[Headline, ...] = get_args(Headline)
_NO_LABEL = -1


class MetricAccumulator:
    """Event counts by true class, and per-row values for means, medians and AUROC."""

    def __init__(self, records: Iterable[Record], settings: RunSettings) -> None:
        self.settings = settings
        self.clean_predictions = CleanPredictions()
        self.counts: dict[str, Counter[int]] = defaultdict(Counter)
        self.values: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self.kinds_by_headline: dict[str, set[str]] = defaultdict(set)
        self.first_error: str | None = None
        detectors = dict.fromkeys([*settings.detectors, "both", "aimed"])
        self._metric_names = [
            CLEAN_ERROR,
            *SCALAR_METRICS,
            *BUDGET_METRICS,
            *ABSTENTION_METRICS,
            *(f"{group}.{name}" for group in ("nasr", "dr") for name in detectors),
            *(f"false_alarm_rate.{name}" for name in settings.detectors),
        ]
        self._outcomes: dict[tuple[str, bool], Counter[int]] = defaultdict(Counter)
        self._gate_metrics = list_gate_metrics([*settings.detectors, "aimed"])
        self.hidden_abstentions = Counter[str]()
        for record in records:
            self._add_record(record)
        for row in settings.control_rows:
            if row.prediction is not None:
                self.clean_predictions.add_prediction(row.label, row.prediction)
                if row.label is not None and row.label == settings.target_class:
                    self.counts["control"][row.label] += 1
                    self.counts["control_correct"][row.label] += row.prediction == row.label

    def get_count(self, event: str, label: int | None = None) -> int:
        """Return the number of rows of class `label`, or of all classes, that have `event`."""
        return _select_count(self.counts[event], label)

    def get_fraction(self, metric: str, label: int | None = None) -> CountAndTotal:
        """Return the numerator and the denominator of `metric` for `label`, or for all classes."""
        count = _select_count(self._outcomes[metric, True], label)
        return count, count + _select_count(self._outcomes[metric, False], label)

    def get_kind_fraction(self, headline: Headline, kind: str, label: int | None) -> CountAndTotal:
        _, total = self.get_fraction(headline, label)
        return self.get_count(f"{headline}.kind.{kind}", label), total

    def find_noisy_detectors(self) -> list[str]:
        """Return the detectors whose false-alarm rate is far above its nominal value."""
        return [
            name
            for name, detector in self.settings.detectors.items()
            if is_false_alarm_rate_excessive(
                *self.get_fraction(f"false_alarm_rate.{name}"), detector.nominal_false_alarm_rate
            )
        ]

    def describe_missing_verdicts(self, *, undetected_only: bool) -> str | None:
        """Return why valid ASR is undefined, or valid NASR if `undetected_only`. Otherwise None."""
        if not self.get_count("attacked"):
            return "no row was attacked"
        if not self.get_count("unjudged_undetected" if undetected_only else "unjudged"):
            return None
        if self.settings.format == 1 and self.settings.label_judge:
            return "its judge was asked for the label, not the meaning (`dala score RUN` asks that)"
        if self.settings.judge:
            return (
                f"the judge {self.settings.judge} gave no verdict on some successes (see "
                "`valid_reason`; for a language other than English, run `dala score RUN --judge "
                "MODEL --judge-endpoint URL`)"
            )
        return "no judge was asked (`dala score RUN` adds one)"

    def _add_record(self, record: Record) -> None:
        if _is_unlabelled(record) and not self.settings.has_labels:
            # The victim's predictions are the labels, so only an abstention leaves a row without.
            record = record.model_copy(update={"prediction": NO_ANSWER})
        label = _NO_LABEL if record.label is None else record.label
        for metric in self._metric_names:
            if (outcome := evaluate_metric(record, metric)) is not None:
                self._outcomes[metric, outcome][label] += 1
        if not record.gap:  # The gate's worst case already counts a row with a gap.
            self.hidden_abstentions.update(
                name for name in self._gate_metrics if is_hidden_by_abstention(record, name)
            )
        for event in _list_events(record):
            self.counts[event][label] += 1
        for headline in _HEADLINES:
            for kind in record.kinds:
                if evaluate_metric(record, headline, kind):
                    self.kinds_by_headline[headline].add(kind)
                    self.counts[f"{headline}.kind.{kind}"][label] += 1
        if record.error and not self.first_error:
            self.first_error = f"index {record.index}: {record.error}"
        if record.prediction is not None:
            self.clean_predictions.add_prediction(record.label, record.prediction)
        self._add_values(record)

    def _add_values(self, record: Record) -> None:
        values: dict[str, float | None] = {
            f"{side}.{detector}": score
            for side, scores in record.scores.items()
            for detector, score in scores.items()
        }
        values |= {"seconds": record.seconds, "confirmation_queries": record.confirmation_queries}
        if is_attacked(record):
            values["queries"] = record.queries
        if record.status == "succeeded":
            values |= {
                "fraction_changed": (record.words_changed or 0) / (record.words or 1),
                "words_changed": record.words_changed,
                "similarity": record.similarity,
                "perplexity_ratio": record.perplexity_ratio,
            }
        for name, value in values.items():
            if value is not None:
                self.values[name].append(value)


def _select_count(counts_by_label: Counter[int], label: int | None) -> int:
    return counts_by_label.total() if label is None else counts_by_label[label]


def _is_unlabelled(record: Record) -> bool:
    return record.status == "skipped" and record.label is None and not record.is_empty


def _list_events(record: Record) -> list[str]:
    """Return the events of `record` that the summary counts apart from the metrics."""
    conditions = {
        "rows": True,
        record.status: True,
        "attacked": is_attacked(record),
        "inconclusive": is_attacked(record) and bool(record.gap),
        "label_confirmed": evaluate_metric(record, "label_kept_nasr") is not None,
        "empty": record.is_empty,
        "unlabelled": _is_unlabelled(record) and not has_clean_abstention(record),
        "clean_abstained": has_clean_abstention(record),
        "abstained": record.is_driven_to_abstention,
        "only_abstained": record.is_driven_to_abstention and record.status == "failed",
        "uncounted_queries": is_attacked(record) and not record.queries,
        f"gap.{record.gap}": bool(record.gap),
        "truncated": record.truncated,
        "graded": bool(record.scores),
        "judge_correct": bool(record.scores) and record.is_label_confirmed_by_judge("original"),
    }
    if record.status == "succeeded":
        conditions |= {
            "undetected": record.is_undetected,
            "finding": record.is_finding,
            "unjudged": record.valid is None,
            "unjudged_undetected": record.valid is None and record.is_undetected,
            "never_confirmed": record.confirmed is None,
        }
    return [event for event, is_true in conditions.items() if is_true]
