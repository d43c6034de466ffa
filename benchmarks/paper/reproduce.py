"""Rebuild the paper's Tables 3, 5 and 6, with our presets added. Rerun it to resume.

python benchmarks/paper/reproduce.py --scale small --out work/paper

Each stage is a `dala` command with a separate directory under OUT/TASK. The tables of all finished
runs are written to OUT/tables.md. docs/paper.md explains the two scales.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

from tables import TRANSFER, get_run_directory, write_tables

from textattack_dala.cli import main as dala_main
from textattack_dala.domain.defaults import BASELINES, DEMO_VICTIM
from textattack_dala.training.victims import fine_tune_victim

PAPER_SETTINGS = Path(__file__).parents[2] / "training" / "paper"


@dataclass(frozen=True)
class Task:
    labels: tuple[str, str]
    paper_victim: str
    small_victim: str
    """A classifier, or an encoder to fine-tune."""
    epochs: int = 3
    learning_rate: float = 1e-4


MINILM = "sentence-transformers/all-MiniLM-L{}-v2".format
TASKS = {
    "sst2": Task(("negative", "positive"), "textattack/bert-base-uncased-SST-2", DEMO_VICTIM),
    "cola": Task(
        ("unacceptable", "acceptable"),
        "textattack/bert-base-uncased-CoLA",
        MINILM(12),
    ),
    # A sentence encoder fine-tuned on RTE's few rows stays at chance accuracy on text pairs.
    "rte": Task(
        ("entailment", "not_entailment"),
        "textattack/bert-base-uncased-RTE",
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        epochs=2,
        learning_rate=5e-5,
    ),
    "mrpc": Task(("not_equivalent", "equivalent"), "textattack/bert-base-uncased-MRPC", MINILM(6)),
}
KITS = {
    "ours": ["--loss", "aligned"],
    "paper": ["--loss", "paper"],
    "no-msp": ["--loss", "paper", "--no-msp-term"],
    "no-md": ["--loss", "paper", "--no-md-term"],
}
# Each attack's kit and options. An ablation gets no judge and no transfer, as in the paper.
ATTACKS = {
    **{name: ("paper", ["--attacks", name]) for name in BASELINES},
    "paper": ("paper", ["--preset", "paper"]),
    "no-adapter": ("paper", ["--preset", "paper", "--no-adapter", "--no-judge"]),
    "no-msp": ("no-msp", ["--preset", "paper", "--no-judge"]),
    "no-md": ("no-md", ["--preset", "paper", "--no-judge"]),
    "evade": ("ours", ["--preset", "evade"]),
    "standard": ("ours", ["--preset", "standard"]),
}
SMALL_ROW_COUNT, SMALL_STEP_COUNT, SMALL_EFFORT = 200, 200, 0.4


def run_dala(*arguments):
    print("dala", *arguments, flush=True)
    try:
        dala_main([str(argument) for argument in arguments])
    except SystemExit as system_exit:
        if system_exit.code:
            raise


def resolve_data_source(directory, task, split):
    if not directory:
        return f"nyu-mll/glue:{task}:{split}"
    paths = sorted((directory / task).glob(f"{split}.*"))
    if len(paths) != 1:
        raise SystemExit(
            f"{directory / task} must have exactly one {split}.* file; got {len(paths)}."
        )
    return str(paths[0])


def prepare_victim(name, task, options):
    if options.victims:
        return options.victims / name
    if options.scale == "paper":
        return task.paper_victim
    if task.small_victim == DEMO_VICTIM:
        return DEMO_VICTIM
    directory, sources = (
        options.out / name / "victim",
        [resolve_data_source(options.data, name, "train")],
    )
    if not (directory / "tokenizer.json").exists():
        training = {"epochs": task.epochs, "learning_rate": task.learning_rate}
        fine_tune_victim(task.small_victim, sources, task.labels, directory, **training)
    return directory


class Reproduction:
    """The fits and attacks of one task."""

    def __init__(self, name, options):
        self.name, self.task, self.options = name, TASKS[name], options
        self.directory, self.is_small = options.out / name, options.scale == "small"
        self.victim, self.kits = prepare_victim(name, self.task, options), {}

    def get_data_source(self, split):
        return resolve_data_source(self.options.data, self.name, split)

    def fit_kit(self, kit):
        options = ["--label-names", ",".join(self.task.labels), *KITS[kit]]
        if self.is_small:
            options += ["--effort", self.options.effort, "--steps", self.options.steps]
        elif kit != "ours":
            options += ["--config", str(PAPER_SETTINGS / f"{self.name}.toml")]
        directory = self.directory / "kits" / kit
        run_dala(
            "fit",
            "--model",
            self.victim,
            "--train",
            self.get_data_source("train"),
            "--out",
            directory,
            *options,
        )
        return directory

    def run_attack(self, name):
        kit, options = ATTACKS[name]
        arguments = ["--model", self.victim, "--data", self.get_data_source("validation"), *options]
        if row_count := self.options.n or (self.is_small and SMALL_ROW_COUNT):
            arguments += ["-n", row_count]
        if kit not in self.kits:
            self.kits[kit] = self.fit_kit(kit)
        arguments += ["--kit", self.kits[kit]]
        run = get_run_directory(self.directory, name)
        if name in BASELINES:
            candidate_count = 8 if self.is_small else 48
            run_dala(
                "benchmark", *arguments, "--out", run.parent, "--bert-attack-k", candidate_count
            )
        else:
            run_dala("attack", *arguments, "--out", run)
        if "--no-judge" not in options:
            target = self.options.target or (
                "google/flan-t5-base" if self.is_small else "meta-llama/Llama-2-7b-hf"
            )
            target_arguments = ["--target", target, "--prompt", self.name]
            run_dala("transfer", run, *target_arguments, "--out", run / TRANSFER)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", choices=["small", "paper"], required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--data", type=Path, help="A directory with TASK/train.* and TASK/validation.*."
    )
    parser.add_argument(
        "--victims", type=Path, help="A directory with one classifier for each TASK."
    )
    parser.add_argument("--target", help="The language model to transfer to.")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--attacks", nargs="+", choices=ATTACKS, default=list(ATTACKS))
    parser.add_argument("-n", type=int, help="Validation rows for each task.")
    parser.add_argument("--steps", type=int, default=SMALL_STEP_COUNT, help="At the small scale.")
    parser.add_argument("--effort", type=float, default=SMALL_EFFORT, help="At the small scale.")
    options = parser.parse_args()
    for name in options.tasks:
        reproduction = Reproduction(name, options)
        for attack in options.attacks:
            reproduction.run_attack(attack)
            write_tables(options.out)


if __name__ == "__main__":
    main()
