"""`dala fit`: fit a kit to a victim and its training rows."""

import logging
import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from textattack_dala.data import Examples
from textattack_dala.data.checks import LABEL_CHECK_ROW_COUNT, check_label_order
from textattack_dala.detectors import (
    DEFAULT_DETECTOR_CLASSES,
    Mahalanobis,
    Perplexity,
    calibrate_detector,
)
from textattack_dala.detectors.calibration import MIN_CALIBRATION_ROW_COUNT
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import lock_directory, pin_settings, read_json
from textattack_dala.domain.text import Text, is_blank
from textattack_dala.domain.versions import get_package_versions
from textattack_dala.edits.language import ENGLISH, get_language
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.distributed import run_on_main_process
from textattack_dala.inference.generator import load_generator
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.inference.readings import NO_ANSWER
from textattack_dala.inference.runtime import get_auxiliary_dtype
from textattack_dala.kit.kit import (
    FITTED_ROWS,
    MANIFEST_FILE_NAME,
    Kit,
    Manifest,
    build_detector_parts,
    build_small_sample_note,
    compute_row_hashes,
    is_kit,
)
from textattack_dala.kit.reference import compute_reference_readings, sample_labelled_rows
from textattack_dala.training.aligned import (
    build_edit_log_collector,
    sample_exploration_rows,
    train_aligned_adapter,
)
from textattack_dala.training.collapse import find_collapse_step
from textattack_dala.training.distil import LossTerms, compute_word_features
from textattack_dala.training.paper import (
    DataAlignmentLoss,
    train_paper_adapter,
)
from textattack_dala.training.settings import PAPER_SETTINGS, FitSettings
from textattack_dala.validity.meaning import check_guard
from textattack_dala.victims import TransformersVictim, Victim
from textattack_dala.victims.refusals import TolerantReader

logger = logging.getLogger(__name__)
CHECKPOINT_DIRECTORY_NAME = "unfinished"
EFFORT_WITHOUT_BFLOAT16 = 0.35
PAPER_STEPS, PAPER_BATCH_SIZE, PAPER_BATCH_WORDS = 200, 16, 200
EXPLORED_WORDS = 40_000
PERPLEXITY_WORDS = 25_000
LabelledRows = Sequence[tuple[Text, int]]


def fit_kit(
    victim: Victim,
    examples: Examples,
    output_directory: Path,
    settings: FitSettings,
    label_names: list[str],
    trust_labels: bool,
    overwrite: bool,
) -> Kit:
    """Fit a kit into `output_directory`, resuming from any checkpoints in it."""
    classifier = victim.classifier if isinstance(victim, TransformersVictim) else None
    if "paper" in settings.adapters and not classifier:
        raise DalaError("The paper's adapter needs the gradients of a transformers classifier.")
    is_float32_cpu = get_auxiliary_dtype() == torch.float32 and not torch.cuda.is_available()
    effort = settings.effort or (EFFORT_WITHOUT_BFLOAT16 if is_float32_cpu else 1.0)
    pinned_settings = asdict(settings) | {
        "effort": effort,
        "data": examples.digest,
        "label_names": label_names,
    }
    if not trust_labels:
        examples.check_unlabelled_marker()
    reader = TolerantReader(victim)
    rows = sample_labelled_rows(victim, examples, settings.seed, reader)
    texts, labels = zip(*rows[:LABEL_CHECK_ROW_COUNT], strict=True)
    victim.check_fidelity(texts)
    if not trust_labels:
        predictions = [
            NO_ANSWER if prediction is None else prediction
            for prediction in reader.predict_classes(texts)
        ]
        check_label_order(predictions, labels, label_names)
    kit = Kit.create_empty_kit(victim).copy_with_parts(
        {},
        masked_lm=settings.masked_lm or victim.masked_lm,
        label_names=label_names,
        task=settings.task,
        columns=list(examples.columns),
        label_map=dict(examples.options.label_map),
        false_alarm_rate=settings.false_alarm_rate,
        settings=pinned_settings,
        versions=get_package_versions(),
        guard=settings.guard_model,
        language=get_language(settings.language or ENGLISH).code,
        is_mean_pooled=bool(classifier and classifier.is_mean_pooled),
    )
    with ExitStack() as exit_stack:
        if run_on_main_process(
            lambda: _prepare_output_directory(
                output_directory, kit.manifest, settings.adapters, overwrite, exit_stack
            )
        ):
            kit = Kit.from_directory(output_directory)
        if not (missing_adapters := [name for name in settings.adapters if name not in kit.parts]):
            logger.info("%s already holds this kit.", output_directory)
            return kit
        # Load before any training, so that an invalid name fails early.
        masked_lm = MaskedLM.from_pretrained(kit.manifest.masked_lm)
        check_guard(kit.manifest.guard)
        kit = kit.copy_with_parts({}, settings=pinned_settings)
        kit = kit if kit.parts else _add_detectors(kit, reader, rows, effort)
        reader.log_refused_rows(examples)
        rows = [row for row in rows if row[0] not in reader.errors]
        if "paper" in missing_adapters and classifier:
            kit = add_paper_adapter(
                kit,
                classifier,
                rows,
                settings,
                effort,
                output_directory / CHECKPOINT_DIRECTORY_NAME,
            )
        if "aligned" in missing_adapters:
            kit = _add_aligned_adapter(
                kit, victim, masked_lm, rows, settings, effort, output_directory
            )
        run_on_main_process(lambda: _finalise_kit(kit, output_directory))
    return kit


def _prepare_output_directory(
    directory: Path,
    manifest: Manifest,
    adapters: Sequence[str],
    overwrite: bool,
    exit_stack: ExitStack,
) -> bool:
    """Lock the directory. Return True if it has this kit, possibly without some `adapters`."""
    exit_stack.enter_context(lock_directory(directory))
    expected_settings: dict[str, Any] = manifest.settings | {"victim": manifest.fingerprint}
    if has_kit := is_kit(directory) and not overwrite:
        stored = read_json(directory / MANIFEST_FILE_NAME)
        stored_settings, parts = stored.get("settings", {}), stored.get("parts", {})
        stored_settings["victim"] = stored.get("fingerprint")
        is_paper_compared = "paper" in parts and "paper" in adapters
        compared_keys = expected_settings.keys() - {
            "loss",
            *(() if is_paper_compared else PAPER_SETTINGS),
        }
        if any(stored_settings.get(name) != expected_settings[name] for name in compared_keys):
            raise DalaError(
                f"{directory} holds another kit. Pass --overwrite to replace it, or another --out."
            )
        if parts.keys() >= set(adapters):
            return True
    settings_path = directory / CHECKPOINT_DIRECTORY_NAME / "settings.json"
    if overwrite and settings_path.exists() and read_json(settings_path) != expected_settings:
        shutil.rmtree(settings_path.parent)
    if (
        settings_path.parent.exists()
        and not settings_path.exists()
        and any(settings_path.parent.glob("[!.]*"))
    ):
        raise DalaError(f"{settings_path.parent} already exists. Choose another --out.")
    settings_path.parent.mkdir(exist_ok=True)
    pin_settings(
        settings_path, expected_settings, "Go back to that, or pass --overwrite to start again."
    )
    return has_kit


def _finalise_kit(kit: Kit, directory: Path) -> None:
    kit.save_to_directory(directory)
    shutil.rmtree(directory / CHECKPOINT_DIRECTORY_NAME)


def _add_detectors(kit: Kit, reader: TolerantReader, rows: LabelledRows, effort: float) -> Kit:
    victim = reader.victim
    readings, labels = compute_reference_readings(victim, rows, min(effort, 1.0), reader)
    if len(readings) < MIN_CALIBRATION_ROW_COUNT:
        raise DalaError(
            f"The victim accepts only {len(readings)} rows, and a kit needs "
            f"{MIN_CALIBRATION_ROW_COUNT}. {next(iter(reader.errors.values()), '')}"
        )
    # Perplexity has no parameters and is slow, so it gets only enough rows for a threshold.
    sample_size = int(min(effort, 1) * PERPLEXITY_WORDS / _compute_mean_word_count(rows))
    sample_indexes = range(min(len(readings), max(sample_size, 100)))
    detectors = [
        calibrate_detector(
            detector_class(), readings.select_rows(sample_indexes), labels[sample_indexes]
        )
        if detector_class is Perplexity
        else calibrate_detector(detector_class(), readings, labels)
        for detector_class in DEFAULT_DETECTOR_CLASSES.values()
        if detector_class.needs in (None, *victim.capabilities)
    ]
    kit = kit.copy_with_parts(
        build_detector_parts(detectors)
        | {FITTED_ROWS: {"hashes": compute_row_hashes(readings.texts)}}
    )
    if warning := build_small_sample_note(kit):
        logger.warning(warning)
    return kit


def add_paper_adapter(
    kit: Kit,
    victim: Classifier,
    rows: LabelledRows,
    settings: FitSettings,
    effort: float,
    checkpoint_directory: Path,
) -> Kit:
    rows = [row for row in rows if not is_blank(row[0])]
    max_batch_size = int(PAPER_BATCH_WORDS / _compute_mean_word_count(rows))
    batch_size = settings.batch_size or min(max(max_batch_size, 2), PAPER_BATCH_SIZE)
    step_count = settings.steps or math.ceil(effort * PAPER_STEPS)
    if settings.epochs:
        step_count = settings.epochs * math.ceil(len(rows) / batch_size)
    gaussian = kit.build_detector("md").detector
    assert isinstance(gaussian, Mahalanobis)
    masked_lm = load_generator(kit.manifest.masked_lm, victim if settings.victim_encoder else None)
    objective = DataAlignmentLoss(masked_lm, victim.low_precision_model, gaussian, rows, settings)
    weights, curves = train_paper_adapter(
        objective, step_count, batch_size, checkpoint_directory / "paper.safetensors"
    )
    return kit.copy_with_parts(
        {"paper": weights},
        curves=kit.manifest.curves | {"paper": curves},
        paper_collapse_step=find_collapse_step(curves),
        paper_has_victim_encoder=bool(settings.victim_encoder),
    )


def _add_aligned_adapter(
    kit: Kit,
    victim: Victim,
    masked_lm: MaskedLM,
    rows: LabelledRows,
    settings: FitSettings,
    effort: float,
    output_directory: Path,
) -> Kit:
    collector = build_edit_log_collector(kit, victim, masked_lm)
    exploration_rows = sample_exploration_rows(rows, effort * EXPLORED_WORDS, settings.seed)
    terms = LossTerms(msp=settings.msp_term, md=settings.md_term)
    features = compute_word_features(masked_lm, victim.gradient_model, len(kit.manifest.columns))
    adapter, curves = train_aligned_adapter(
        collector,
        exploration_rows,
        features,
        len(victim.label_names),
        terms,
        settings.seed,
        output_directory / CHECKPOINT_DIRECTORY_NAME,
    )
    return kit.copy_with_parts(
        {"aligned": adapter.tensors},
        curves=kit.manifest.curves | {"aligned": curves},
        edit_tags=adapter.tags,
    )


def _compute_mean_word_count(rows: LabelledRows) -> float:
    sample = rows[:1000]
    return max(sum(len(part.split()) for text, _ in sample for part in text) / len(sample), 1.0)
