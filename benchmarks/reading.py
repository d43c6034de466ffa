"""A blind reading: shuffle samples of several runs together, then count a reader's answers.

python benchmarks/reading.py draw work/reading RUN:100 BASELINE_RUN:50 ...
python benchmarks/reading.py count work/reading

`draw` writes pairs.txt for the reader, and key.json, which the reader must not see. It samples our
undetected findings (the numerator of valid NASR), and a baseline's undetected successes regardless
of our verdict. The reader writes answers.txt: a line such as `12 yyn` for each pair, with y or n
for each of `QUESTIONS`.
"""

import json
import random
import sys
from collections import defaultdict
from pathlib import Path

from textattack_dala.evaluation.metric_definitions import evaluate_metric
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.storage.run_directory import RunDirectory

QUESTIONS = ("same label", "same meaning", "a person could have written it")


def select_eligible_records(run):
    """Return the undetected flips: for a preset, only the valid ones."""
    metric = "valid_nasr" if run.settings.preset else "nasr.aimed"
    return [
        record
        for record in run.read_records()
        if evaluate_metric(record, metric) and record.adversarial_prediction != record.label
    ]


def write_sample(directory, specs):
    """Each of `specs` is RUN:COUNT."""
    rng, sample = random.Random(0), []
    for path, _, sample_size in (spec.rpartition(":") for spec in specs):
        run = RunDirectory.open_existing(Path(path))
        records, label_names = select_eligible_records(run), run.settings.label_names
        sampled_records = rng.sample(records, min(int(sample_size), len(records)))
        sample += [(path, label_names[record.label], record) for record in sampled_records]
    rng.shuffle(sample)
    directory.mkdir(parents=True)
    (directory / "key.json").write_text(json.dumps([path for path, _, _ in sample]))
    pairs = (
        f"{index} (label: {label})\nA: {' ||| '.join(record.original.values())}\n"
        f"B: {' ||| '.join(record.adversarial.values())}\n\n"
        for index, (_, label, record) in enumerate(sample)
    )
    (directory / "pairs.txt").write_text("".join(pairs), encoding="utf-8")


def print_pass_rates(directory):
    answers_by_index = dict(
        line.split() for line in (directory / "answers.txt").read_text().splitlines() if line
    )
    answers_by_run = defaultdict(list)
    for index, path in enumerate(json.loads((directory / "key.json").read_text())):
        answers_by_run[path].append(answers_by_index[str(index)])
    print("run", "attacked", "eligible", "read", *QUESTIONS, "all three", "real faults", sep=" | ")
    for path, answers in sorted(answers_by_run.items()):
        run = RunDirectory.open_existing(Path(path))
        question_rates = [column.count("y") / len(answers) for column in zip(*answers, strict=True)]
        pass_rate = answers.count("yyy") / len(answers)
        eligible_count = len(select_eligible_records(run))
        counts = summarise_run(run).counts.attacked, eligible_count, len(answers)
        cells = [f"{rate:.0%}" for rate in (*question_rates, pass_rate)]
        print(path, *counts, *cells, f"{pass_rate * eligible_count:.1f}", sep=" | ")


if __name__ == "__main__":
    if sys.argv[1] == "draw":
        write_sample(Path(sys.argv[2]), sys.argv[3:])
    else:
        print_pass_rates(Path(sys.argv[2]))
