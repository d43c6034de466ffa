"""Refit the default judge, or evaluate any judge, on the model-labelled flips of judge_flips.jsonl.

python benchmarks/judge.py fit      sst2.jsonl banking77.csv ag_news.jsonl mrpc.jsonl
python benchmarks/judge.py evaluate sst2.jsonl banking77.csv ag_news.jsonl mrpc.jsonl

The flips hold edits and no source text. Each names its row by a digest, which is looked up in the
given files, whatever their order. `labels` has y or n for: same label, same meaning, and a person
could have written it. A flip is good if it has all three. docs/judge.md describes the set.
"""

import argparse
import csv
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from more_itertools import map_reduce
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler

from textattack_dala.domain.defaults import DEFAULT_JUDGE
from textattack_dala.domain.edit import Edit
from textattack_dala.domain.files import compute_digest
from textattack_dala.domain.text import Text
from textattack_dala.validity.ensemble import DEFAULT_ENSEMBLE, EnsembleJudge, LogisticModel
from textattack_dala.validity.features import compute_passage_features
from textattack_dala.validity.server_judge import ServerJudge
from textattack_dala.validity.verdict import CERTIFICATE_SOURCE, RULE_SOURCE, ValidityChecker

FLIPS_PATH = Path(__file__).with_name("judge_flips.jsonl")
TEXT_COLUMNS = ("text", "sentence", "sentence1", "sentence2")
DIGEST_LENGTH = 12


class Flip(NamedTuple):
    text: Text
    edits: list[Edit]
    source: str
    labels: str

    @property
    def is_good(self):
        return self.labels == "yyy"


def read_texts(path):
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file):
            yield tuple(row[column] for column in TEXT_COLUMNS if column in row)


def load_flips(data_paths, split):
    """Return the flips of `split` whose rows are in `data_paths`, and report the others."""
    texts = {
        compute_digest([part.strip() for part in text])[:DIGEST_LENGTH]: text
        for path in data_paths
        for text in read_texts(path)
    }
    lines = map(json.loads, FLIPS_PATH.read_text(encoding="utf-8").splitlines())
    lines = [line for line in lines if line["split"] == split]
    flips = [
        Flip(text, [Edit(*edit) for edit in line["edits"]], line["source"], line["labels"])
        for line in lines
        if (text := texts.get(line["digest"]))
    ]
    print(f"The data files have the rows of {len(flips)} of the {len(lines)} {split} flips.")
    if not flips:
        raise SystemExit(1)
    return flips


def fit_logistic_model(features, names, targets):
    """Fit on the standardised features `names`, and return weights for the raw ones."""
    inputs = np.array([[getattr(row, name) for name in names] for row in features])
    scaler = StandardScaler().fit(inputs)
    model = LogisticRegression().fit(scaler.transform(inputs), targets)
    weights = model.coef_[0] / scaler.scale_
    intercept = float(model.intercept_[0] - weights @ scaler.mean_)
    rounded_weights = dict(zip(names, weights.round(3).tolist(), strict=True))
    return LogisticModel(rounded_weights, round(intercept, 3))


def fit_ensemble(flips):
    """Fit on the flips with exactly one judged passage, whose labels describe that passage.

    The threshold is the share of good flips: for a calibrated model, the best balanced accuracy.
    """
    checker = ValidityChecker(None)
    cases = [(flip.labels, checker.apply_rules(flip.text, flip.edits)[1]) for flip in flips]
    labels, pairs = zip(*((case[0], *case[1]) for case in cases if len(case[1]) == 1), strict=True)
    features = compute_passage_features(pairs)
    is_same = [answers[:2] == "yy" for answers in labels]
    is_natural = [answers[2] == "y" for answers in labels]
    return EnsembleJudge(
        fit_logistic_model(features, list(DEFAULT_ENSEMBLE.meaning.weights), is_same),
        fit_logistic_model(features, list(DEFAULT_ENSEMBLE.naturalness.weights), is_natural),
        round(sum(flip.is_good for flip in flips) / len(flips), 2),
    )


def format_ratio(numerators):
    return f"{np.mean(numerators):.0%} of {len(numerators)}" if numerators else "n/a"


def format_table_row(name, outcomes):
    """`outcomes` holds (is_good, is_passed) for each flip."""
    precision = [is_good for is_good, is_passed in outcomes if is_passed]
    recall = [is_passed for is_good, is_passed in outcomes if is_good]
    bad_refused = [not is_passed for is_good, is_passed in outcomes if not is_good]
    cells = [name, str(len(outcomes)), *map(format_ratio, (precision, recall, bad_refused))]
    accuracy = "n/a"
    if recall and bad_refused:
        accuracy = f"{balanced_accuracy_score(*zip(*outcomes, strict=True)):.1%}"
    return f"| {' | '.join(cells)} | {accuracy} |"


def print_evaluation(flips, checker):
    verdicts = checker.compute_verdicts([(flip.text, flip.edits) for flip in flips])
    outcomes = [
        (flip.source, verdict.source, (flip.is_good, bool(verdict.valid)))
        for flip, verdict in zip(flips, verdicts, strict=True)
    ]
    groups = dict(sorted(map_reduce(outcomes, lambda row: row[0], lambda row: row[2]).items()))
    groups["Left to the judge"] = [
        outcome
        for _, source, outcome in outcomes
        if source not in (CERTIFICATE_SOURCE, RULE_SOURCE)
    ]
    groups["All"] = [outcome for *_, outcome in outcomes]
    print("| Source | Flips | Precision | Recall | Bad ones refused | Balanced accuracy |")
    print("|---|---|---|---|---|---|")
    for name, group in groups.items():
        print(format_table_row(name, group))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["fit", "evaluate"])
    parser.add_argument("data", type=Path, nargs="+", help="JSONL or CSV files with the rows.")
    parser.add_argument("--judge", default=DEFAULT_JUDGE)
    parser.add_argument("--judge-endpoint")
    parser.add_argument("--split", choices=["train", "held_out"], default="held_out")
    options = parser.parse_args()
    if options.command == "fit":
        print(fit_ensemble(load_flips(options.data, "train")))
        return
    endpoint = options.judge_endpoint
    remote_judge = ServerJudge(options.judge, endpoint) if endpoint else None
    checker = ValidityChecker(options.judge, remote_judge=remote_judge)
    print_evaluation(load_flips(options.data, options.split), checker)


if __name__ == "__main__":
    main()
