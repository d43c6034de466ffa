"""The name, numerator and denominator of each row-level metric. docs/metrics.md explains them.

The summary of a run and `dala compare` both count rows through `evaluate_metric`.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from textattack_dala.domain.record import Record
from textattack_dala.edits.registry import has_misspelling
from textattack_dala.inference.predictions import NO_ANSWER

CLEAN_ERROR = "clean_error"
BY_KIND_PREFIX = "by_kind."
VALID_METRICS = ("valid_asr", "valid_asr_spelled", "valid_nasr", "valid_nasr_spelled")
SCALAR_METRICS = (*VALID_METRICS, "label_kept_nasr", "asr")
"""The attack metrics that take no detector name, unlike "nasr.NAME" and "dr.NAME"."""
EDIT_METRICS = tuple(f"valid_asr_edits.{edit_count}" for edit_count in (1, 2, 4))
QUERY_METRICS = tuple(f"valid_asr_queries.{count}" for count in (10, 30, 100, 300, 1000))
BUDGET_METRICS = (*EDIT_METRICS, *QUERY_METRICS)
"""Valid ASR within a limit. These separate models whose valid ASR is near 100%."""
ABSTENTION, CLEAN_ABSTENTION = "abstention", "clean_abstention"
ABSTENTION_METRICS = (ABSTENTION, CLEAN_ABSTENTION)
COMPARED_METRICS = (*BUDGET_METRICS, *VALID_METRICS, "nasr.both", "asr")

type RecordPredicate = Callable[[Record], bool]


class MetricDefinition(NamedTuple):
    """`is_in_numerator` is evaluated only for records that satisfy `is_in_denominator`."""

    is_in_denominator: RecordPredicate
    is_in_numerator: RecordPredicate


def list_gate_metrics(detectors: Iterable[str]) -> list[str]:
    """Return the attack metrics that a gate can read, in a run with these `detectors`."""
    return [*SCALAR_METRICS, *BUDGET_METRICS, *(f"nasr.{name}" for name in ("both", *detectors))]


def is_attacked(record: Record) -> bool:
    return record.status in ("succeeded", "failed")


def evaluate_metric(record: Record, name: str, kind: str | None = None) -> bool | None:
    """Return whether `record` is in the numerator of metric `name`, or None if it is not counted.

    With `kind`, the numerator is restricted to successes that have an edit of that kind.
    """
    definition = _build_definition(name)
    if not definition.is_in_denominator(record):
        return None
    return definition.is_in_numerator(record) and (kind is None or kind in record.kinds)


def is_hidden_by_abstention(record: Record, name: str) -> bool:
    """Whether `record` is no event of the attack metric `name`, but would be if its abstention
    were a flip.
    """
    if not record.abstention_edits or evaluate_metric(record, name) is not False:
        return False
    return name not in EDIT_METRICS or len(record.abstention_edits) <= int(name.partition(".")[2])


def has_clean_abstention(record: Record) -> bool:
    return record.prediction == NO_ANSWER


def _is_graded(record: Record) -> bool:
    return bool(record.scores)


def _is_success(record: Record) -> bool:
    return record.status == "succeeded"


def _is_valid_success(record: Record) -> bool:
    return _is_success(record) and bool(record.valid)


def _is_valid_undetected_success(record: Record) -> bool:
    return _is_valid_success(record) and record.is_undetected


def _is_evasive_success(record: Record, detector: str) -> bool:
    """`detector` is a detector name, "both" for MSP and MD, or "aimed" for `finding_detectors`."""
    if not _is_success(record):
        return False
    if detector == "both":
        return record.passes_paper_detectors
    if detector == "aimed":
        return record.is_undetected
    return (
        detector in record.scores["adversarial"] and detector not in record.flagged["adversarial"]
    )


_DEFINITIONS = {
    CLEAN_ERROR: MetricDefinition(_is_graded, lambda record: record.prediction != record.label),
    CLEAN_ABSTENTION: MetricDefinition(
        lambda record: record.prediction is not None, has_clean_abstention
    ),
    ABSTENTION: MetricDefinition(is_attacked, lambda record: record.is_driven_to_abstention),
    "asr": MetricDefinition(is_attacked, _is_success),
    "valid_asr": MetricDefinition(is_attacked, _is_valid_success),
    "valid_asr_spelled": MetricDefinition(
        is_attacked, lambda record: _is_valid_success(record) and not has_misspelling(record.kinds)
    ),
    "valid_nasr": MetricDefinition(is_attacked, _is_valid_undetected_success),
    "valid_nasr_spelled": MetricDefinition(
        is_attacked,
        lambda record: _is_valid_undetected_success(record) and not has_misspelling(record.kinds),
    ),
    "label_kept_nasr": MetricDefinition(
        lambda record: is_attacked(record) and record.is_label_confirmed_by_judge("original"),
        lambda record: (
            _is_evasive_success(record, "aimed")
            and record.is_label_confirmed_by_judge("adversarial")
        ),
    ),
}


@cache
def _build_definition(name: str) -> MetricDefinition:
    group, _, argument = name.partition(".")
    match group:
        case "valid_asr_edits":
            return MetricDefinition(
                is_attacked,
                lambda record: _is_valid_success(record) and len(record.edits) <= int(argument),
            )
        case "valid_asr_queries":
            return MetricDefinition(
                is_attacked,
                lambda record: _is_valid_success(record) and record.queries <= int(argument),
            )
        case "nasr":
            return MetricDefinition(
                is_attacked, lambda record: _is_evasive_success(record, argument)
            )
        case "dr":
            return MetricDefinition(
                _is_success, lambda record: not _is_evasive_success(record, argument)
            )
        case "false_alarm_rate":
            return MetricDefinition(
                _is_graded, lambda record: argument in record.flagged["original"]
            )
    return _DEFINITIONS[name]
