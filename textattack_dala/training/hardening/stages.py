"""One training stage: load a model, train it on seeded batches, and save it to a new directory."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from more_itertools import chunked
from torch import Tensor

from textattack_dala.domain.sampling import build_token_limited_batches
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.distributed import run_on_main_process
from textattack_dala.inference.loading import load_classifier
from textattack_dala.inference.weights import hide_weight_progress
from textattack_dala.training.hardening.examples import TrainingExample
from textattack_dala.training.hardening.layers import get_transformer_layers
from textattack_dala.training.hardening.objective import (
    ConsistencyObjective,
    HardeningObjective,
    SpellingObjective,
)
from textattack_dala.training.hardening.settings import HardenSettings
from textattack_dala.training.loop import TrainingSchedule, run_training_loop
lazy from textattack_dala.inference.lora import add_lora

SPELLING_BATCH_TOKENS, CONSISTENCY_BATCH_TOKENS, MIN_BATCH_SIZE = 1400, 700, 4
SPELLING_LEARNING_RATE, FULL_LEARNING_RATE, LORA_LEARNING_RATE = 3e-4, 1e-4, 5e-4
SPELLING_EMBEDDING_LEARNING_RATE, EMBEDDING_LEARNING_RATE = 1.2e-3, 3e-4
"""Higher than the other rates, because most tokens of misspelled words occur only a few times."""
ENCODING_BATCH_SIZE, CHECKPOINT_COUNT = 64, 4


@dataclass(frozen=True)
class Stage:
    """`batches` holds each step's indexes into `examples`."""

    name: str
    examples: list[TrainingExample]
    batches: list[list[int]]
    sensitivity: Tensor | None = None
    """Set only for the spelling stage."""

    @staticmethod
    def from_examples(
        name: str,
        source: Iterable[TrainingExample],
        victim: Classifier,
        token_budget: float,
        seed: int,
        sensitivity: Tensor | None = None,
    ) -> Stage:
        """Build a stage from the shortest prefix of `source` that reaches `token_budget`."""
        batch_tokens = CONSISTENCY_BATCH_TOKENS if sensitivity is None else SPELLING_BATCH_TOKENS
        examples, lengths = [], []
        for example, length in _attach_token_counts(source, victim):
            examples.append(example)
            lengths.append(length)
            if (token_budget := token_budget - length) <= 0:
                break
        batches = build_token_limited_batches(lengths, batch_tokens, MIN_BATCH_SIZE, seed)
        return Stage(name, examples, batches, sensitivity)

    def build_control_stage(self) -> Stage:
        """Return a stage with the same batches and texts, and no edits."""
        clean_examples = [example._replace(edits=()) for example in self.examples]
        return replace(self, name=f"{self.name} (control)", examples=clean_examples)

    def build_objective(
        self, student: Classifier, teacher: Classifier, settings: HardenSettings
    ) -> HardeningObjective:
        if self.sensitivity is None:
            return ConsistencyObjective(student, teacher, self.examples, settings.consistency)
        return SpellingObjective(student, teacher, self.examples, self.sensitivity)

    def train_model(
        self,
        initial_model: str,
        output_directory: Path,
        victim: Classifier,
        settings: HardenSettings,
        trust_remote_code: bool,
        output_tokenizer: Any = None,
    ) -> None:
        """Train `initial_model` into `output_directory`, resuming from any checkpoint beside it.

        `output_tokenizer` is saved in place of the tokenizer that training used.
        """
        model, tokenizer = load_classifier(initial_model, trust_remote_code)
        student, peft_model = Classifier(model.float(), tokenizer), None
        if student.supports_mixed_batches:  # Every extra pass would write all gradients again.
            student.batcher.padding_tokens = student.batcher.batch_tokens
        # The low-precision model keeps only the first token of its last layer.
        teacher = victim.low_precision_model if len(get_transformer_layers(model)) > 1 else victim
        objective = self.build_objective(student, teacher, settings)
        learning_rate = settings.learning_rate or (
            LORA_LEARNING_RATE if settings.lora else FULL_LEARNING_RATE
        )
        embedding_rate = EMBEDDING_LEARNING_RATE
        if self.sensitivity is not None:
            learning_rate, embedding_rate = SPELLING_LEARNING_RATE, SPELLING_EMBEDDING_LEARNING_RATE
            for module in (student.embeddings, get_transformer_layers(model)[0]):
                module.requires_grad_(True)
        elif settings.lora:
            peft_model = add_lora(model, settings.seed, all_linear_layers=True)
        else:
            model.requires_grad_(True)
        output_directory.parent.mkdir(parents=True, exist_ok=True)
        checkpoint = output_directory.with_name(f".{output_directory.name}.checkpoint.safetensors")
        rate_overrides = {student.embeddings.weight: embedding_rate}
        schedule = TrainingSchedule(
            self.name,
            learning_rate,
            settings.seed,
            checkpoint,
            learning_rate_overrides=rate_overrides,
        )
        run_training_loop(
            objective,
            self.batches,
            replace(schedule, weight_decay=0.0, checkpoint_count=CHECKPOINT_COUNT),
        )
        run_on_main_process(
            lambda: _save_model_atomically(
                peft_model.merge_and_unload() if peft_model else model,
                tokenizer if output_tokenizer is None else output_tokenizer,
                output_directory,
            )
        )
        checkpoint.unlink(missing_ok=True)


def _attach_token_counts(
    source: Iterable[TrainingExample], victim: Classifier
) -> Iterator[tuple[TrainingExample, int]]:
    for examples in chunked(source, ENCODING_BATCH_SIZE):
        ids = victim.encode_texts([example.edited_text for example in examples])["input_ids"]
        yield from zip(examples, map(len, ids), strict=True)


def _save_model_atomically(model: Any, tokenizer: Any, directory: Path) -> None:
    """Create `directory` by a rename, so that its existence marks the stage as complete."""
    temporary_directory = directory.with_name(f".{directory.name}.draft")
    shutil.rmtree(temporary_directory, ignore_errors=True)
    with hide_weight_progress():
        model.save_pretrained(temporary_directory)
    tokenizer.save_pretrained(temporary_directory)
    temporary_directory.rename(directory)
