"""Fine-tune a classifier to attack: for experiments, or to retrain on exported findings."""

from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification

from textattack_dala.data import Examples
from textattack_dala.data.examples import TRAINING_SPLITS
from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.loading import load_tokenizer
from textattack_dala.inference.runtime import get_device, get_process_state
from textattack_dala.inference.weights import wrap_load_errors
from textattack_dala.training.loop import TrainingSchedule
from textattack_dala.training.supervised import fine_tune_classifier


def fine_tune_victim(
    encoder: str,
    sources: Sequence[str],
    label_names: Sequence[str],
    output_directory: Path,
    *,
    epochs: int = 3,
    tokens: float = float("inf"),
    learning_rate: float = 5e-5,
    seed: int = 0,
) -> None:
    """Fine-tune all weights of `encoder` on `sources`, and save it in `output_directory`."""
    if (output_directory / "config.json").exists():
        raise DalaError(f"{output_directory} already holds a model. Choose another --out.")
    tables = [
        Examples.open_source(source, [label_names], splits=TRAINING_SPLITS) for source in sources
    ]
    rows = [(row.text, row.label) for table in tables for row in table if row.label is not None]
    if not rows:
        raise DalaError("There are no labelled rows to train on.")
    torch.manual_seed(seed)
    with wrap_load_errors(encoder):
        model = AutoModelForSequenceClassification.from_pretrained(
            encoder,
            id2label=dict(enumerate(label_names)),
            label2id={name: index for index, name in enumerate(label_names)},
            ignore_mismatched_sizes=True,  # Reinitialise a head with another class count.
            trust_remote_code=False,
            dtype=torch.float32,
        )
    tokenizer = load_tokenizer(encoder)
    texts, labels = zip(*rows, strict=True)
    # Dropout stays off: on a CPU it costs more time than it gains accuracy.
    fine_tune_classifier(
        model.to(get_device()),
        tokenizer,
        texts,
        labels,
        TrainingSchedule("Victim", learning_rate, seed),
        token_budget=tokens,
        max_epochs=epochs,
    )
    if get_process_state().is_main_process:
        model.save_pretrained(output_directory)
        tokenizer.save_pretrained(output_directory)
