"""Select the detectors that a configuration requests, and calibrate the custom ones."""

from collections.abc import Sequence
from dataclasses import replace

from textattack_dala.data import Examples
from textattack_dala.data.checks import FALLBACK_CALIBRATION_ROW_COUNT, LABEL_CHECK_ROW_COUNT
from textattack_dala.data.examples import TRAINING_SPLITS
from textattack_dala.detectors import (
    DEFAULT_DETECTOR_CLASSES,
    OPTIONAL_DETECTOR_CLASSES,
    CalibratedDetector,
    Detector,
    Perplexity,
)
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import is_blank
from textattack_dala.domain.user_code import instantiate_user_class
from textattack_dala.kit.reference import calibrate_on_rows, sample_labelled_rows
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.pipeline.detection import (
    CleanRows,
    DetectorSet,
    TextLabelPairs,
    build_detector_set,
)
from textattack_dala.victims.rows import open_examples


def resolve_detectors(
    config: PipelineConfig, context: VictimContext, examples: Examples | None
) -> DetectorSet:
    """Build the built-in and custom detectors, except those whose stored scores are retained."""
    grading, aim = config.grading, config.aimed_detector_names
    requested = (*grading.detectors, *aim)
    optional_names = [name for name in OPTIONAL_DETECTOR_CLASSES if name in requested]
    uncalibrated = [
        instantiate_user_class(spec, Detector, "--detector") if isinstance(spec, str) else spec
        for spec in grading.detectors
        if spec not in (*optional_names, *DEFAULT_DETECTOR_CLASSES)
    ]
    if uncalibrated and not grading.calibrate_on:
        raise DalaError("--detector needs --calibrate-on TRAINING_FILE, to set its threshold.")
    names = {*aim, *optional_names}
    if config.default_detectors:
        # Perplexity loads a language model, so it is a default only in a judged run.
        names |= DEFAULT_DETECTOR_CLASSES.keys() - {Perplexity.name}
        names |= set() if grading.no_judge else {Perplexity.name}
    names -= _find_retained_names(config, context)
    # A calibrated detector overrides an optional one of the same name, but never a default one.
    calibrated_names = {detector.name for detector in config.calibrated_detectors}
    names -= calibrated_names - DEFAULT_DETECTOR_CLASSES.keys()
    if grading.calibrate_on:
        uncalibrated += [OPTIONAL_DETECTOR_CLASSES[name]() for name in optional_names]
        names.difference_update(optional_names)
    clean_rows = config.clean_rows
    if examples is not None and (config.default_detectors or names):
        clean_rows = _sample_clean_rows(context, examples)
    built_in = build_detector_set(context, clean_rows, names, grading.false_alarm_rate)
    detectors = [
        *built_in.detectors,
        *_calibrate_on_training_file(config, context, uncalibrated),
        *config.calibrated_detectors,
    ]
    previous = config.previous_settings.detectors if config.previous_settings else {}
    built_names = {detector.name for detector in detectors}
    retained = {name: settings for name, settings in previous.items() if name not in built_names}
    return replace(built_in, detectors=detectors, retained_settings=retained)


def select_aimed_detectors(
    detectors: Sequence[CalibratedDetector], aim: Sequence[str]
) -> list[CalibratedDetector]:
    """Return the `detectors` that `aim` names. A built-in name that is unavailable is skipped."""
    by_name = {detector.name: detector for detector in detectors}
    if len(by_name) < len(detectors) or "both" in by_name:
        raise DalaError("Each detector needs a `name` that no other has, and not 'both'.")
    valid_names = dict.fromkeys([*DEFAULT_DETECTOR_CLASSES, *OPTIONAL_DETECTOR_CLASSES, *by_name])
    if unknown_names := [name for name in aim if name not in valid_names]:
        raise DalaError(
            f"Cannot aim at {unknown_names[0]!r}. Choose from {', '.join(valid_names)}."
        )
    return [by_name[name] for name in aim if name in by_name]


def _find_retained_names(config: PipelineConfig, context: VictimContext) -> set[str]:
    """Return the detectors of the previous grading that cannot be rebuilt identically."""
    previous = config.previous_settings.detectors if config.previous_settings else {}
    return {
        name
        for name, settings in previous.items()
        if (settings.from_rows or not context.kit.has_detector(name))
        and settings.nominal_false_alarm_rate == config.grading.false_alarm_rate
    }


def _sample_clean_rows(context: VictimContext, examples: Examples) -> CleanRows:
    """Also check the victim's batching on the sample, and cache its readings of the sample."""
    sample = examples.sample_rows(LABEL_CHECK_ROW_COUNT)
    texts = [row.text for row in sample if not is_blank(row.text)]
    context.victim.check_fidelity(texts)
    context.victim.cache_readings(texts)

    def load_calibration_rows() -> TextLabelPairs:
        rows = examples.select_all_rows().sample_rows(FALLBACK_CALIBRATION_ROW_COUNT)
        return [(row.text, row.label) for row in rows]

    return CleanRows(texts, load_calibration_rows)


def _calibrate_on_training_file(
    config: PipelineConfig, context: VictimContext, detectors: Sequence[Detector]
) -> list[CalibratedDetector]:
    path, victim, reader = config.grading.calibrate_on, context.victim, context.reader
    if not (detectors and path and config.data):
        return []
    options = replace(config.data.options, count=None)
    examples = open_examples(
        victim, path, context.label_name_variants, options, splits=TRAINING_SPLITS
    )
    rows = sample_labelled_rows(victim, examples, options.seed, reader)
    false_alarm_rate = config.grading.false_alarm_rate or context.kit.manifest.false_alarm_rate
    calibrated = [
        calibrate_on_rows(detector, victim, rows, false_alarm_rate, context.language, reader)
        for detector in detectors
    ]
    reader.log_refused_rows(examples)
    return calibrated
