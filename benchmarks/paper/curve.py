"""Train the paper's adapter as its authors' code does, and attack at several step counts.

python benchmarks/paper/curve.py --scale small --out work/curve

Each point has a kit and a run under OUT/TASK/STEP. The finished points are written to
OUT/curve.md and OUT/curve.png. Rerun it to resume. docs/paper.md explains the two readings of the
paper.
"""

import argparse
import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from curve_figures import KIT, RUN, write_curve
from reproduce import (
    PAPER_SETTINGS,
    SMALL_EFFORT,
    TASKS,
    prepare_victim,
    resolve_data_source,
    run_dala,
)

from textattack_dala.data import Examples
from textattack_dala.domain.defaults import DEFAULT_MASKED_LM
from textattack_dala.domain.files import write_atomically
from textattack_dala.inference.classifier import Classifier
from textattack_dala.kit.kit import Kit, is_kit
from textattack_dala.kit.reference import sample_labelled_rows
from textattack_dala.training.fit import add_paper_adapter
from textattack_dala.training.settings import FitSettings
from textattack_dala.victims import TransformersVictim

SMALL_ROW_COUNT = 100
STEPS: dict[str, dict[str, tuple[int, ...]]] = {
    "small": {"sst2": (0, 25, 100, 250, 527), "mrpc": (0, 10, 87)},
    # The last step count equals 20 epochs.
    "paper": {"sst2": (0, 100, 527, 2635, 10540), "mrpc": (0, 10, 29, 145, 580)},
}
# The reproduction's small MRPC victim has no masked LM of the same size.
CURVE_TASKS = TASKS | {
    "mrpc": replace(TASKS["mrpc"], small_victim=DEFAULT_MASKED_LM, epochs=2, learning_rate=5e-5)
}
CHECKPOINT = "paper.safetensors"


class Curve:
    """The fits and attacks of one task."""

    def __init__(self, name, options):
        self.name, self.task, self.options = name, CURVE_TASKS[name], options
        self.directory, self.is_small = options.out / name, options.scale == "small"
        self.config = PAPER_SETTINGS / "authors" / f"{name}.toml"
        self.victim = prepare_victim(name, self.task, options)
        # `dala fit` requires --steps >= 1. Every point reuses this kit's detectors.
        fit_arguments = [
            "--config",
            self.config,
            "--steps",
            1,
            "--label-names",
            ",".join(self.task.labels),
        ]
        if masked_lm := options.masked_lm or (self.is_small and DEFAULT_MASKED_LM):
            fit_arguments += ["--masked-lm", masked_lm]
        fit_arguments += ["--effort", SMALL_EFFORT] if self.is_small else []
        self.initial_kit = self.directory / KIT
        train = self.get_data_source("train")
        run_dala(
            "fit",
            "--model",
            self.victim,
            "--train",
            train,
            "--out",
            self.initial_kit,
            *fit_arguments,
        )

    def get_data_source(self, split):
        return resolve_data_source(self.options.data, self.name, split)

    @cached_property
    def classifier_and_rows(self):
        victim = TransformersVictim(Classifier.from_pretrained(str(self.victim)))
        examples = Examples.open_source(self.get_data_source("train"), [self.task.labels])
        return victim.classifier, sample_labelled_rows(victim, examples, seed=0)

    def train_kit(self, steps):
        """Write the kit of `dala fit --steps`, resuming from the latest earlier checkpoint."""
        directory = self.directory / str(steps)
        if is_kit(directory / KIT):
            return
        (directory / KIT).mkdir(parents=True, exist_ok=True)
        saved_steps = [
            int(path.parent.name) for path in self.directory.glob(f"[0-9]*/{CHECKPOINT}")
        ]
        if 0 < (start := max((step for step in saved_steps if step <= steps), default=0)) < steps:
            with write_atomically(directory / CHECKPOINT) as temporary_path:
                shutil.copyfile(self.directory / str(start) / CHECKPOINT, temporary_path)
        settings = FitSettings.from_toml(self.config, steps=steps)
        kit = Kit.from_directory(self.initial_kit)
        kit = kit.copy_with_parts({}, settings=kit.manifest.settings | {"steps": steps})
        classifier, rows = self.classifier_and_rows
        kit = add_paper_adapter(kit, classifier, rows, settings, 1.0, directory)
        kit.save_to_directory(directory / KIT)

    def run_attack(self, steps):
        directory = self.directory / str(steps)
        options = (
            ["--kit", directory / KIT] if steps else ["--kit", self.initial_kit, "--no-adapter"]
        )
        options += ["--preset", "paper", "--unmasked", "--no-judge", "--out", directory / RUN]
        if row_count := self.options.n or (self.is_small and SMALL_ROW_COUNT):
            options += ["-n", row_count]
        run_dala(
            "attack", "--model", self.victim, "--data", self.get_data_source("validation"), *options
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", choices=STEPS, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--data", type=Path, help="A directory with TASK/train.* and TASK/validation.*."
    )
    parser.add_argument(
        "--victims", type=Path, help="A directory with one classifier for each TASK."
    )
    parser.add_argument("--masked-lm", help="The model that the victims were fine-tuned from.")
    parser.add_argument("--tasks", nargs="+", choices=STEPS["small"], default=list(STEPS["small"]))
    parser.add_argument("--steps", nargs="+", type=int, help="The points of the curve.")
    parser.add_argument("-n", type=int, help="Validation rows for each point.")
    options = parser.parse_args()
    if min(options.steps or [0]) < 0:
        parser.error(f"--steps must be >= 0; got {min(options.steps)}.")
    for name in options.tasks:
        curve = Curve(name, options)
        for steps in sorted(options.steps or STEPS[options.scale][name]):
            if steps:
                curve.train_kit(steps)
            curve.run_attack(steps)
            write_curve(options.out)


if __name__ == "__main__":
    main()
