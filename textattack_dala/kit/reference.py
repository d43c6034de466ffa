"""The clean training rows that a kit is fitted on, and the victim's outputs for them."""

import logging
import random
from collections.abc import Sequence

import torch
from safetensors.torch import load, save
from torch import Tensor

from textattack_dala.data import Examples
from textattack_dala.detectors import CalibratedDetector, Detector, calibrate_detector
from textattack_dala.detectors.calibration import MIN_CALIBRATION_ROW_COUNT
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.sampling import count_rows_within_budget
from textattack_dala.domain.text import Text
from textattack_dala.edits.language import DEFAULT_LANGUAGE, Language
from textattack_dala.inference.distributed import gather_json
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.inference.readings import NO_ANSWER, Readings
from textattack_dala.inference.runtime import gather_bytes, get_process_state
from textattack_dala.victims import TransformersVictim, Victim
from textattack_dala.victims.refusals import TolerantReader

logger = logging.getLogger(__name__)
MAX_TRAINING_ROWS, MAX_UNLABELLED_ROWS = 200_000, 8000
REFERENCE_ROWS, REFERENCE_TOKENS, MIN_REFERENCE_ROWS = 8000, 160_000, 500
ROWS_PER_CHUNK = 512


def sample_labelled_rows(
    victim: Victim, examples: Examples, seed: int, reader: TolerantReader | None = None
) -> list[tuple[Text, int]]:
    """Return shuffled (text, label) pairs. Unlabelled data gets the victim's predictions."""
    sample = examples.sample_rows(
        MAX_TRAINING_ROWS if examples.has_labels else MAX_UNLABELLED_ROWS, seed
    )
    if len(sample) < MIN_CALIBRATION_ROW_COUNT:
        raise DalaError(
            f"{examples.table.name} has {len(sample)} usable rows. A kit needs at least "
            f"{MIN_CALIBRATION_ROW_COUNT}, and does well from about 1,000."
        )
    texts = [row.text for row in sample]
    if not examples.has_labels:
        logger.warning("%s has no labels: using the victim's predictions.", examples.table.name)
        readings = _read_distributed(reader or TolerantReader(victim), texts)
        predicted_rows = zip(readings.texts, readings.predictions, strict=True)
        return [(text, label) for text, label in predicted_rows if label != NO_ANSWER]
    if len(sample) < min(len(examples), MAX_TRAINING_ROWS):
        logger.info("Skipped %d unlabelled rows.", len(examples) - len(sample))
    return [(row.text, row.label) for row in sample if row.label is not None]


def compute_reference_readings(
    victim: Victim,
    rows: Sequence[tuple[Text, int]],
    effort: float = 1.0,
    reader: TolerantReader | None = None,
) -> tuple[Readings, Tensor]:
    """Return readings and labels for a prefix of `rows`, excluding rows that the victim rejects."""
    texts = [text for text, _ in rows[:REFERENCE_ROWS]]
    if isinstance(victim, TransformersVictim):
        lengths = [len(ids) for ids in victim.classifier.encode_texts(texts)["input_ids"]]
    else:
        lengths = [len(" ".join(text).split()) for text in texts]
    row_count = max(
        count_rows_within_budget(lengths, effort * REFERENCE_TOKENS), MIN_REFERENCE_ROWS
    )
    readings = _read_distributed(reader := reader or TolerantReader(victim), texts[:row_count])
    labels = [
        label for text, label in rows[: min(row_count, len(texts))] if text not in reader.errors
    ]
    return readings, torch.tensor(labels)


def calibrate_on_rows(
    detector: Detector,
    victim: Victim,
    rows: Sequence[tuple[Text, int]],
    false_alarm_rate: float,
    language: Language = DEFAULT_LANGUAGE,
    reader: TolerantReader | None = None,
) -> CalibratedDetector:
    """Fit and calibrate a detector that is not stored in the kit."""
    shuffled = random.Random(0).sample(list(rows), len(rows))
    if detector.needs not in (None, *victim.capabilities):
        raise DalaError(
            f"The detector {detector.name!r} needs {detector.needs}, which the victim lacks."
        )
    detector.bind_victim(victim, language)
    readings, labels = compute_reference_readings(victim, shuffled, reader=reader)
    return calibrate_detector(detector, readings, labels, false_alarm_rate)


def _read_distributed(reader: TolerantReader, texts: Sequence[Text]) -> Readings:
    """Shard `texts` across processes, then gather all readings and `reader.errors` on each."""
    state = get_process_state()
    parts: list[Readings] = []
    with create_progress_bar("Reading rows", len(texts), unit="row") as bar:
        for offset in range(0, len(texts), ROWS_PER_CHUNK * state.num_processes):
            start = offset + ROWS_PER_CHUNK * state.process_index
            tensors = {}
            if readings := reader.read(texts[start : start + ROWS_PER_CHUNK]):
                tensors = {"logits": readings.logits, "features": readings.features}
            gathered = zip(
                gather_json(list(readings.texts)), gather_bytes(save(tensors)), strict=True
            )
            parts += [
                Readings(list(map(tuple, shard_texts)), **load(payload))
                for shard_texts, payload in gathered
                if shard_texts
            ]
            bar.update(min(ROWS_PER_CHUNK * state.num_processes, len(texts) - offset))
    for errors in gather_json(list(reader.errors.items())):
        reader.errors |= {tuple(text): message for text, message in errors}
    return Readings.from_parts(parts) if parts else reader.read([])
