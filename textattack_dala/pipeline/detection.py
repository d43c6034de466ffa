"""Build the built-in detectors, with thresholds from the kit or from clean rows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from textattack_dala.detectors import (
    DEFAULT_DETECTOR_CLASSES,
    OPTIONAL_DETECTOR_CLASSES,
    CalibratedDetector,
    Perplexity,
)
from textattack_dala.detectors.calibration import MIN_CALIBRATION_ROW_COUNT, MIN_RELIABLE_ROW_COUNT
from textattack_dala.detectors.cross_fitted import calibrate_with_cross_fitting
from textattack_dala.domain.false_alarms import is_false_alarm_rate_excessive
from textattack_dala.domain.text import Text, is_blank
from textattack_dala.inference.readings import Readings
from textattack_dala.kit.reference import compute_reference_readings
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.storage.settings import DetectorSettings
from textattack_dala.victims.refusals import TolerantReader

TextLabelPairs = Sequence[tuple[Text, int | None]]
_CAPABILITY_DESCRIPTIONS = {"features": "hidden states", "logits": "raw logits", "scores": "scores"}


class CleanRows(NamedTuple):
    """Unedited rows, for checking the kit's thresholds and for calibrating missing ones."""

    attacked_texts: Sequence[Text] = ()
    """A sample of the attacked rows."""
    load_calibration_rows: Callable[[], TextLabelPairs] = list
    """Samples all the rows of their file."""
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class DetectorSet:
    detectors: list[CalibratedDetector]
    exclusion_reasons: dict[str, str] = field(default_factory=dict)
    """Why each requested detector that is missing from `detectors` is unavailable."""
    cross_fitted_names: Collection[str] = ()
    """The detectors that were calibrated on the data, and not taken from the kit."""
    notes: Sequence[str] = ()
    retained_settings: Mapping[str, DetectorSettings] = field(default_factory=dict)
    """The detectors of a previous grading, whose scores the records already contain."""


def build_detector_set(
    context: VictimContext, rows: CleanRows, names: Collection[str], false_alarm_rate: float | None
) -> DetectorSet:
    """Build the built-in detectors in `names`.

    Each comes from the kit if its false alarm rate on `rows` is acceptable. Otherwise it is
    calibrated on `rows`.
    """
    victim, kit = context.victim, context.kit
    false_alarm_rate = false_alarm_rate or kit.manifest.false_alarm_rate
    classes = DEFAULT_DETECTOR_CLASSES | OPTIONAL_DETECTOR_CLASSES
    exclusion_reasons = {
        name: f"the victim gives no {_CAPABILITY_DESCRIPTIONS[capability]}"
        for name in classes
        if name in names
        and (capability := classes[name].needs)
        and capability not in victim.capabilities
    }
    supported_names = [name for name in classes if name in names and name not in exclusion_reasons]
    by_name = {
        name: kit.build_detector(name, false_alarm_rate)
        for name in supported_names
        if kit.has_detector(name)
    }
    notes = []
    excessive_rates = _find_excessive_false_alarm_rates(
        context.reader, by_name.values(), rows.attacked_texts
    )
    for name, rate in excessive_rates.items():
        del by_name[name]
        notes.append(f"The kit's {name} flags {rate:.0%} of these clean rows, so it is not used.")
    missing_names = [name for name in supported_names if name not in by_name]
    if missing_names and (calibration_data := _read_calibration_rows(context.reader, rows)):
        readings, labels = calibration_data
        for name in missing_names:
            detector = classes[name]().bind_victim(victim, context.language)
            by_name[name] = calibrate_with_cross_fitting(
                detector, readings, labels, false_alarm_rate
            )
        caveat = " That is few, so they are rough." * (len(readings) < MIN_RELIABLE_ROW_COUNT)
        notes.append(
            f"The thresholds of {', '.join(missing_names)} were set on {len(readings)} rows of "
            f"this data (cross-fitted), and not on training rows.{caveat}"
        )
    else:
        reason = f"a threshold needs {MIN_CALIBRATION_ROW_COUNT} rows"
        exclusion_reasons |= dict.fromkeys(missing_names, reason)
        missing_names = []
    detectors = [by_name[name] for name in supported_names if name in by_name]
    return DetectorSet(detectors, exclusion_reasons, missing_names, notes)


def _read_calibration_rows(
    reader: TolerantReader, rows: CleanRows
) -> tuple[Readings, torch.Tensor] | None:
    """Return readings and labels, or None with too few distinct texts that the victim accepts.

    An unlabelled row is labelled with its prediction.
    """
    pairs = [(text, label) for text, label in rows.load_calibration_rows() if not is_blank(text)]
    if len({text for text, _ in pairs}) < MIN_CALIBRATION_ROW_COUNT:
        return None
    readings, _ = compute_reference_readings(
        reader.victim, [(text, 0) for text, _ in pairs], reader=reader
    )
    if len(set(readings.texts)) < MIN_CALIBRATION_ROW_COUNT:
        return None
    accepted_labels = [label for text, label in pairs if text not in reader.errors]
    labels = [
        prediction if label is None else label
        for label, prediction in zip(accepted_labels, readings.predictions, strict=False)
    ]
    return readings, torch.tensor(labels)


def _find_excessive_false_alarm_rates(
    reader: TolerantReader, detectors: Collection[CalibratedDetector], texts: Sequence[Text]
) -> dict[str, float]:
    """A detector that flags clean texts would also flag their edits, and so understate NASR."""
    # Perplexity is too slow to check.
    detectors = [detector for detector in detectors if detector.name != Perplexity.name]
    if not (detectors and (readings := reader.read(texts))):
        return {}
    alarm_counts = {
        detector: int((detector.compute_scores(readings) > detector.threshold).sum())
        for detector in detectors
    }
    return {
        detector.name: count / len(readings)
        for detector, count in alarm_counts.items()
        if is_false_alarm_rate_excessive(count, len(readings), detector.false_alarm_rate)
    }
