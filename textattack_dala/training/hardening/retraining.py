"""The training stages in order: spelling for the first layer, then consistency for all layers."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from torch import Tensor

from textattack_dala.domain.files import read_json, wrap_parse_errors, write_json
from textattack_dala.domain.sampling import count_rows_within_budget
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.distributed import run_on_main_process
from textattack_dala.training.hardening.examples import (
    generate_consistency_examples,
    generate_spelling_examples,
)
from textattack_dala.training.hardening.objective import compute_sensitivity_matrix
from textattack_dala.training.hardening.random_edits import RandomEditSampler
from textattack_dala.training.hardening.rows import LabelledRow
from textattack_dala.training.hardening.settings import HardenSettings
from textattack_dala.training.hardening.stages import Stage
from textattack_dala.training.hardening.typo_tokenizer import build_typo_tokenizer
from textattack_dala.training.hardening.words import list_single_token_words

MODEL_DIRECTORY_NAME, CONTROL_MODEL_DIRECTORY_NAME = "model", "control/model"
CHECKPOINT_DIRECTORY_NAME, TRAINING_SUMMARY_FILE_NAME = "unfinished", "training.json"
SENSITIVITY_WORDS, MIN_ROW_COUNT = 6000, 8
SPELLING_TOKENS_PER_WORD, MAX_SPELLING_TOKENS = 300, 2_400_000
"""The spelling stage's budget at an effort of 1: per distinct word of the rows, and in total."""
CONSISTENCY_TOKENS = 240_000
"""The consistency stage's budget at an effort of 1."""


class TrainingSummary(BaseModel):
    """training.json, which is written after both models."""

    steps: int
    """Of the consistency stage. The hardened model and the control take the same number."""
    bug_rules: int
    """The number of rules from the scan of the training rows that training applied."""


@dataclass
class Retraining:
    """Trains the hardened model on the edits of `sampler`, and a control without edits."""

    victim: Classifier
    rows: Sequence[LabelledRow]
    sampler: RandomEditSampler
    settings: HardenSettings
    output_directory: Path
    trust_remote_code: bool = False

    def train_models(self) -> TrainingSummary:
        """Write the model and the control. A stage whose directory exists is not trained again.

        The control has no spelling stage: without edits, the victim already minimises that loss.
        """
        summary_path = self.output_directory / TRAINING_SUMMARY_FILE_NAME
        if not run_on_main_process(summary_path.exists):
            initial_model = self.victim.name
            if self.settings.spelling and self.sampler.misspelling_names:
                stage = self.build_spelling_stage()
                initial_model = self.train_stage(stage, initial_model, CHECKPOINT_DIRECTORY_NAME)
            stage = self.build_consistency_stage()
            self.train_stage(stage, initial_model, MODEL_DIRECTORY_NAME, self.build_tokenizer())
            control_stage = stage.build_control_stage()
            self.train_stage(control_stage, self.victim.name, CONTROL_MODEL_DIRECTORY_NAME)
            summary = TrainingSummary(
                steps=len(stage.batches), bug_rules=len(self.sampler.bug_rules)
            )
            run_on_main_process(lambda: write_json(summary_path, summary.model_dump()))
        checkpoint_directory = self.output_directory / CHECKPOINT_DIRECTORY_NAME
        run_on_main_process(lambda: shutil.rmtree(checkpoint_directory, ignore_errors=True))
        with wrap_parse_errors(summary_path):
            return TrainingSummary(**read_json(summary_path))

    def train_stage(
        self, stage: Stage, initial_model: str, directory_name: str, output_tokenizer: Any = None
    ) -> str:
        """Train `initial_model` unless `directory_name` exists, and return the new model's path."""
        directory = self.output_directory / directory_name
        if not run_on_main_process(directory.exists):
            stage.train_model(
                initial_model,
                directory,
                self.victim,
                self.settings,
                self.trust_remote_code,
                output_tokenizer,
            )
        return str(directory.resolve())

    def build_tokenizer(self) -> Any:
        """Return the hardened model's tokenizer, or None if that is the victim's."""
        if not self.settings.correct_typos:
            return None
        words, language = self.sampler.word_statistics, self.sampler.edit_policy.language
        return build_typo_tokenizer(self.victim.tokenizer, words, language)

    def build_spelling_stage(self) -> Stage:
        rows, victim, seed = self.rows, self.victim, self.settings.seed
        examples = generate_spelling_examples(
            rows, self.sampler, list_single_token_words(victim.tokenizer), seed
        )
        word_count = len(self.sampler.word_statistics.row_count_by_word)
        budget = min(SPELLING_TOKENS_PER_WORD * word_count, MAX_SPELLING_TOKENS)
        sensitivity = self.compute_sensitivity()
        return Stage.from_examples(
            "Spelling", examples, victim, self.settings.effort * budget, seed, sensitivity
        )

    def compute_sensitivity(self) -> Tensor:
        word_counts = [len(" ".join(text).split()) for text, _ in self.rows]
        row_count = max(count_rows_within_budget(word_counts, SENSITIVITY_WORDS), MIN_ROW_COUNT)
        return compute_sensitivity_matrix(self.victim, self.rows[:row_count])

    def build_consistency_stage(self) -> Stage:
        seed, budget = self.settings.seed, self.settings.effort * CONSISTENCY_TOKENS
        examples = generate_consistency_examples(self.rows, self.sampler, seed)
        return Stage.from_examples("Consistency", examples, self.victim, budget, seed)
