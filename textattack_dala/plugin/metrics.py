"""The DALA metrics as TextAttack metrics. They accept the results of any recipe."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from more_itertools import chunked
from textattack.attack_results import SkippedAttackResult
from textattack.metrics import Metric

from textattack_dala.data import DataRow
from textattack_dala.data.checks import FALLBACK_CALIBRATION_ROW_COUNT, LABEL_CHECK_ROW_COUNT
from textattack_dala.detectors import CalibratedDetector
from textattack_dala.domain.defaults import DEFAULT_JUDGE, GRADING_BATCH_SIZE
from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.edit import Edits
from textattack_dala.domain.gaps import find_query_gap
from textattack_dala.domain.record import CoverageGap, Record, Status
from textattack_dala.evaluation.metrics import summarise_records
from textattack_dala.inference.readings import Readings
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.pipeline.detection import CleanRows
from textattack_dala.pipeline.edit_selection import EditSelection
from textattack_dala.pipeline.grading import Grader
from textattack_dala.pipeline.options import Grading
from textattack_dala.pipeline.outcome import AttackOutcome
from textattack_dala.plugin.texts import extract_text
from textattack_dala.plugin.wrappers import resolve_victim_and_kit
from textattack_dala.storage.settings import RunSettings
from textattack_dala.storage.summary import Summary


class SearchMetadata(NamedTuple):
    """What `DALASearch` attaches to its result, as `search_metadata`, for the grader."""

    edit_selection: EditSelection
    edits: Edits
    required_detector_names: Sequence[str]
    """The detectors that a finding must pass."""
    preset: str
    target: int | None
    gap: CoverageGap | None


def convert_attack_result(result: Any) -> AttackOutcome:
    """A success is a changed prediction, regardless of the recipe's goal."""
    before, after = result.original_result, result.perturbed_result
    label, query_count = int(before.ground_truth_output), result.num_queries
    readings = [side.assessment.evidence for side in (before, after) if hasattr(side, "assessment")]
    status: Status = "skipped"
    if not isinstance(result, SkippedAttackResult):
        is_flipped = after.output != label and type(result).__name__ != "FailedAttackResult"
        status = "succeeded" if is_flipped else "failed"
    metadata, original = _get_search_metadata(result), extract_text(before.attacked_text)
    edits = metadata.edits if metadata else diff_texts(original, extract_text(after.attacked_text))
    if status == "succeeded":
        return AttackOutcome(status, label, [edits], query_count, readings=readings)
    gap = metadata.gap if metadata else find_query_gap(original, query_count, None)
    attempts = [edits] if edits else []
    return AttackOutcome(
        status, label, (), query_count, readings=readings, gap=gap, attempts=attempts
    )


def _get_search_metadata(result: Any) -> SearchMetadata | None:
    return getattr(result.perturbed_result, "search_metadata", None)


class DALAMetrics(Metric):
    """All the metrics of a run's summary.json.

    Args:
        model_wrapper: The attacked model. For a multi-label model, pass `attack.victim`.
        kit: The kit's directory. Without a kit, the results' original rows set the thresholds.
        judge: The model that judges the edits without a certificate. By default, none.
        label_names: The class names, in the victim's order.
        task: A description of the task, with which the judge also checks the label.
        detectors: Custom detectors, from `fit_detector`.
        false_alarm_rate: The fraction of clean rows that each built-in detector flags.

    Example:
        >>> DALAMetrics(wrapper).calculate(results)["asr"]
    """

    keys: tuple[str, ...] = ()
    default_judge: str | None = None

    def __init__(
        self,
        model_wrapper: Any,
        *,
        kit: str | Path | None = None,
        judge: str | None = None,
        label_names: Sequence[str] = (),
        task: str | None = None,
        detectors: Sequence[CalibratedDetector] = (),
        false_alarm_rate: float | None = None,
    ) -> None:
        victim, resolved_kit = resolve_victim_and_kit(model_wrapper, kit)
        judge = judge or self.default_judge
        self._build_config = partial(
            PipelineConfig,
            model=victim,
            kit=resolved_kit,
            grading=Grading(judge, not judge, task, label_names, false_alarm_rate=false_alarm_rate),
            calibrated_detectors=detectors,
        )
        build_pipeline(self._build_config())  # Reject invalid `label_names` before the attack.

    def calculate(self, results: Sequence[Any]) -> dict[str, Any]:
        """Grade `results` and compute the metrics.

        Args:
            results: TextAttack `AttackResult`s from any recipe.

        Returns:
            The class's `keys` of summary.json and their `intervals`, or every key if it has none.
        """
        summary = self.compute_summary(results).model_dump()
        if not self.keys:
            return summary
        intervals = {key: value for key, value in summary["intervals"].items() if key in self.keys}
        return {key: summary[key] for key in self.keys} | {"intervals": intervals}

    def compute_summary(self, results: Sequence[Any]) -> Summary:
        metadata = next(filter(None, map(_get_search_metadata, results)), None)
        originals = [result.original_result for result in results]
        sample_size = min(len(originals), FALLBACK_CALIBRATION_ROW_COUNT)
        rows = [
            (extract_text(original.attacked_text), int(original.ground_truth_output))
            for original in random.Random(0).sample(originals, sample_size)
        ]
        check_rows = rows[:LABEL_CHECK_ROW_COUNT]
        columns = originals[0].attacked_text.column_labels if originals else ()
        config = self._build_config(
            clean_rows=CleanRows([text for text, _ in check_rows], lambda: rows, columns),
            edits=metadata.edit_selection if metadata else None,
            aim=metadata.required_detector_names if metadata else None,
            target=metadata.target if metadata else None,
        )
        pipeline = build_pipeline(config)
        grader = pipeline.grader.validate_label_judge(check_rows)
        if not grader.detectors.keys() >= set(grader.aim):
            grader = replace(grader, aim=())  # The search aimed at a detector that is missing here.
        settings = RunSettings(
            edits=list(metadata.edit_selection.names) if metadata else [],
            preset={"name": metadata.preset, "target": metadata.target} if metadata else None,
            label_names=pipeline.context.label_names,
            stand_in=pipeline.context.kit.surrogate_name,
            notes=list(grader.detection.notes),
            **grader.get_settings().model_dump(),
        )
        return summarise_records(_grade_results(results, grader), settings)


def _grade_results(results: Sequence[Any], grader: Grader) -> Iterator[Record]:
    for chunk in chunked(enumerate(results), GRADING_BATCH_SIZE):
        records, cached_readings = [], list[Readings]()
        for index, result in chunk:
            original, outcome = result.original_result.attacked_text, convert_attack_result(result)
            row = DataRow(index, extract_text(original), outcome.label)
            records.append(outcome.to_record(row, original.column_labels))
            cached_readings += outcome.readings
        grader.grade_records(records, cached_readings)
        yield from records


class NASR(DALAMetrics):
    """Undetected successes, as a fraction of the correctly classified rows.

    It takes the arguments of `DALAMetrics`.

    Example:
        >>> NASR(wrapper).calculate(results)["nasr"]["both"]
    """

    keys = ("asr", "nasr", "false_alarm_rate")


class DetectionRate(DALAMetrics):
    """Successes that a detector flags, as a fraction of all successes.

    It takes the arguments of `DALAMetrics`.

    Example:
        >>> DetectionRate(wrapper).calculate(results)["dr"]["msp"]
    """

    keys = ("dr", "false_alarm_rate", "auroc")


class ValidNASR(DALAMetrics):
    """Undetected successes that keep the meaning, as a fraction of the correctly classified rows.

    It takes the arguments of `DALAMetrics`, and uses the default judge unless `judge` is given.

    Example:
        >>> ValidNASR(wrapper).calculate(results)["valid_nasr"]
    """

    keys = (
        *("valid_nasr", "valid_nasr_spelled", "valid_asr", "by_kind"),
        *("valid_nasr_undefined_because", "judge_accuracy"),
    )
    default_judge = DEFAULT_JUDGE
