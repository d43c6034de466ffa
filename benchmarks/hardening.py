"""Compare recipes for `dala harden` by the scan's flip rates on rows that training never saw.

    python benchmarks/hardening.py MODEL TRAIN TEST --out DIR [--recipes control,default,trades]

Half of the listed phrases and misspellings are withheld from training, and only those are measured.
Models and results stay in DIR, so that a second call adds recipes. `dala attack` can then test
DIR/NAME. Recipes that `dala harden` does not use are implemented here.

With `--measure MODEL...` nothing is trained, and those models are measured instead. They should
come from `dala harden --withheld-share 0.5`, which withholds the same edits.
"""

import argparse
import copy
import json
import random
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import torch
from more_itertools import chunked

from textattack_dala import api
from textattack_dala.data import Examples
from textattack_dala.domain.text import Document
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.inference.classifier import Classifier
from textattack_dala.perturbations import (
    PerturbationConfig,
    PerturbationSampler,
    select_perturbation_names,
)
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.pipeline.sources import TableSource
from textattack_dala.training.hardening import examples as example_sources
from textattack_dala.training.hardening.flip_rates import (
    WITHHELD_KINDS,
    SampledRow,
    measure_flip_rate,
    sample_withheld_edits,
)
from textattack_dala.training.hardening.layers import compute_logits
from textattack_dala.training.hardening.objective import (
    ConsistencyObjective,
    compute_divergences,
    compute_label_loss,
)
from textattack_dala.training.hardening.random_edits import RandomEditSampler, TrainingTargets
from textattack_dala.training.hardening.retraining import Retraining
from textattack_dala.training.hardening.rows import TrainingRows, sample_non_blank_rows
from textattack_dala.training.hardening.stages import Stage
from textattack_dala.training.hardening.withheld import WithheldEdits
from textattack_dala.training.hardening.words import WordStatistics, list_single_token_words
from textattack_dala.victims import TransformersVictim

WITHHELD_SHARE, TYPO_SAMPLE_COUNT, TRAINING_SCAN_ROWS = 0.5, 5, 500
SPELLING_TOKENS_PER_WORD, TRADES_WEIGHT, LEAF_CANDIDATE_COUNT = 300, 3.0, 4


@dataclass(frozen=True)
class Recipe:
    has_edits: bool = True
    spelling_effort: float = 1
    has_other_words: bool = False
    """Whether the spelling stage also misspells words from the tokenizer's vocabulary."""
    has_varied_phrases: bool = True
    loss: Literal["default", "leaf", "trades"] = "default"
    token_count: int = 120_000


RECIPES = {
    "original": None,
    "control": Recipe(has_edits=False, spelling_effort=0),
    "default": Recipe(),
    "leaf": Recipe(loss="leaf"),
    "trades": Recipe(loss="trades"),
    "listed-phrases": Recipe(has_varied_phrases=False),
    "long-spelling": Recipe(spelling_effort=2, has_other_words=True),
}


@dataclass(eq=False)
class RecipeObjective(ConsistencyObjective):
    recipe: Recipe
    sampler: RandomEditSampler
    generator: random.Random = field(default_factory=lambda: random.Random(0))

    def compute_losses(self, examples):
        if self.recipe.loss == "default":
            return super().compute_losses(examples)
        texts = [example.text for example in examples]
        if self.recipe.loss == "trades":
            clean_logits, weight = compute_logits(self.student, texts), TRADES_WEIGHT
        else:
            with self.disable_training():
                clean_logits, weight = compute_logits(self.victim, texts), 1
            examples = self.select_worst_candidates(examples, clean_logits)
        logits = compute_logits(self.student, [example.edited_text for example in examples])
        labelled_logits = clean_logits if self.recipe.loss == "trades" else logits
        return {
            "label": compute_label_loss(labelled_logits, examples),
            "consistency": weight * compute_divergences(logits, clean_logits).mean(),
        }

    @torch.no_grad()
    def select_worst_candidates(self, examples, clean_logits):
        """LEAF: redraw each example's edits, and keep the draw farthest from `clean_logits`."""
        count, sampler = LEAF_CANDIDATE_COUNT, self.sampler
        candidates = []
        for example in examples:
            draw_edits = sampler.sample_phrase if example.has_only_phrases else sampler.sample_edits
            draws = [draw_edits(example.text, self.generator) for _ in range(count - 1)]
            candidates += [example, *(example._replace(edits=edits) for edits in draws)]
        texts = [candidate.edited_text for candidate in candidates]
        # Without this, autocast would cache weights that have no gradient for the training pass.
        with torch.autocast(clean_logits.device.type, torch.bfloat16, cache_enabled=False):
            logits = compute_logits(self.student, texts)
        distances = compute_divergences(logits, clean_logits.repeat_interleave(count, dim=0))
        worst_indexes = distances.view(-1, count).argmax(dim=1).tolist()
        groups = chunked(candidates, count)
        return [group[index] for group, index in zip(groups, worst_indexes, strict=True)]


@dataclass(frozen=True)
class RecipeStage(Stage):
    recipe: Recipe | None = None
    sampler: RandomEditSampler | None = None

    def build_objective(self, student, teacher, settings):
        return RecipeObjective(
            student, teacher, self.examples, settings.consistency, self.recipe, self.sampler
        )


class Experiment:
    def __init__(self, arguments):
        self.model, self.directory = arguments.model, Path(arguments.out)
        self.victim = Classifier.from_pretrained(self.model)
        test_source = TableSource(arguments.test, api.DataOptions())
        pipeline = build_pipeline(
            PipelineConfig(model=TransformersVictim(self.victim), data=test_source)
        )
        context, test = pipeline.context, pipeline.examples
        options = api.DataOptions(label_column=arguments.train_label_column)
        train = Examples.open_source(
            arguments.train, context.label_name_variants, options, test.columns
        )
        self.data = TrainingRows.from_splits(train, test, 0)
        self.test_rows = sample_non_blank_rows(test, arguments.test_rows, 0)
        self.pipeline, self.withheld = pipeline, WithheldEdits(WITHHELD_SHARE, 0)
        typos = PerturbationSampler(PerturbationConfig(("typo",), TYPO_SAMPLE_COUNT))
        listed = PerturbationSampler(PerturbationConfig(WITHHELD_KINDS))
        self.samples = {
            "typo": [
                SampledRow(
                    text, label, [draw.apply(text) for draw in typos.generate_samples(text)["typo"]]
                )
                for text, label in self.test_rows
            ],
            **{
                name: sample_withheld_edits(self.test_rows, listed, name, self.withheld)
                for name in WITHHELD_KINDS
            },
        }

    @cached_property
    def sampler(self):
        context = self.pipeline.context
        scan = api.scan(
            self.model,
            self.data.to_dicts(context.label_names),
            out=self.directory / "training-scan",
            rows=api.DataOptions(
                self.data.columns, self.data.label_column, count=TRAINING_SCAN_ROWS
            ),
        )
        return RandomEditSampler(
            select_perturbation_names(),
            self.pipeline.edit_selection,
            WordStatistics(self.data.rows),
            EditPolicy(context.victim),
            self.withheld,
            TrainingTargets.from_scan(scan.summary),
        )

    def train_model(self, name, recipe):
        """Return the model's path. Recipes with equal spelling settings share that stage."""
        sampler = copy.copy(self.sampler)
        if not recipe.has_varied_phrases:
            sampler.phrase_rules = ()
        retraining = Retraining(
            self.victim, self.data.rows, sampler, api.HardenSettings(), self.directory
        )
        model = self.model
        if recipe.spelling_effort:
            model = self.train_spelling(retraining, recipe)
        start_time = time.process_time()
        examples = example_sources.generate_consistency_examples(self.data.rows, sampler, 0)
        stage = Stage.from_examples(name, examples, self.victim, recipe.token_count, 0)
        stage = RecipeStage(name, stage.examples, stage.batches, None, recipe, sampler)
        stage = stage if recipe.has_edits else stage.build_control_stage()
        return retraining.train_stage(stage, model, name), time.process_time() - start_time

    def train_spelling(self, retraining, recipe):
        name = f"spelling-{recipe.spelling_effort}{'-other-words' * recipe.has_other_words}"
        if (self.directory / name).exists():
            return str(self.directory / name)
        start_time, generator = time.process_time(), random.Random(0)

        def misspell_other_words(example):
            words = Document(example.text).words[-example_sources.EXTRA_WORD_COUNT :]
            draws = [
                self.sampler.sample_misspelling(example.text, word, generator) for word in words
            ]
            return example._replace(edits=sum(draws, example.edits)) if example.edits else example

        words = list_single_token_words(self.victim.tokenizer)
        examples = example_sources.generate_spelling_examples(
            self.data.rows, self.sampler, words, 0
        )
        if recipe.has_other_words:
            examples = map(misspell_other_words, examples)
        word_count = len(self.sampler.word_statistics.row_count_by_word)
        budget = recipe.spelling_effort * min(SPELLING_TOKENS_PER_WORD * word_count, 2_400_000)
        sensitivity = retraining.compute_sensitivity()
        stage = Stage.from_examples(name, examples, self.victim, budget, 0, sensitivity)
        model = retraining.train_stage(stage, self.model, name)
        print(f"{name}: {time.process_time() - start_time:.0f} CPU seconds", flush=True)
        return model

    def measure_model(self, path):
        model, predictions = Classifier.from_pretrained(path).low_precision_model, {}

        def predict_labels(texts):
            if new_texts := [text for text in texts if text not in predictions]:
                labels = model.classify_texts(new_texts).predictions
                predictions.update(zip(new_texts, labels, strict=True))
            return [predictions[text] for text in texts]

        predict_labels([text for text, _ in self.test_rows])
        correct_count = sum(predictions[text] == label for text, label in self.test_rows)
        results = {"accuracy": f"{correct_count / len(self.test_rows):.1%}"}
        for name, rows in self.samples.items():
            rate = measure_flip_rate(predict_labels, rows)
            lower, upper = rate.compute_rate_interval()
            results[name] = f"{rate.mean:.2%} [{100 * lower:.1f}, {100 * upper:.1f}]"
        return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("model", "train", "test"):
        parser.add_argument(name)
    parser.add_argument("--out", required=True)
    parser.add_argument("--train-label-column")
    parser.add_argument("--test-rows", type=int, default=1500)
    parser.add_argument("--recipes", default=",".join(RECIPES))
    parser.add_argument("--measure", nargs="+", default=(), metavar="MODEL")
    arguments = parser.parse_args()
    experiment = Experiment(arguments)
    for model in arguments.measure:
        print(model, json.dumps(experiment.measure_model(model)), flush=True)
    for name in () if arguments.measure else arguments.recipes.split(","):
        result_path = experiment.directory / f"{name}.json"
        if not result_path.exists():
            recipe = RECIPES[name]
            path, seconds = experiment.train_model(name, recipe) if recipe else (arguments.model, 0)
            results = experiment.measure_model(path) | {"cpu_seconds": round(seconds)}
            result_path.write_text(json.dumps(results))
        print(name, result_path.read_text(), flush=True)


if __name__ == "__main__":
    main()
