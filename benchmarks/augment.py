"""Measure what `dala augment` does for a word TF-IDF model.

    python benchmarks/augment.py TRAIN.csv TEST.csv --label-column category

The first `--scan-rows` shuffled test rows are scanned for bugs. Every figure is measured on the
other test rows, with another seed for the perturbations.
"""

import argparse
import csv
import random
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from textattack_dala import api
from textattack_dala.domain.edit import apply_edits
from textattack_dala.evaluation.bugs.rules import RuleApplier
from textattack_dala.perturbations import PerturbationConfig, PerturbationSampler

CLASSIFIERS = {
    "svm": lambda: LinearSVC(random_state=0),
    "logistic": lambda: LogisticRegression(alpha=0.1),
}
PERTURBATIONS = ("typo", "misspelling", "phrase")
PHRASE_BUG_COUNT = 5


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def compute_flip_rate(model, samples, labels, is_correct):
    """`samples` maps a row's index to its edited texts. Each correct row has the same weight."""
    samples = {index: texts for index, texts in samples.items() if texts and is_correct[index]}
    indexes = np.array([index for index, texts in samples.items() for _ in texts])
    if not samples:
        return float("nan")
    is_flip = (
        model.predict([text for texts in samples.values() for text in texts]) != labels[indexes]
    )
    return (is_flip / np.bincount(indexes)[indexes]).sum() / len(samples)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--text-column", default="text")
    parser.add_argument("--label-column", default="label")
    parser.add_argument("--scan-rows", type=int, default=1000)
    parser.add_argument("--classifier", choices=CLASSIFIERS, default="svm")
    arguments = parser.parse_args()
    text_column, label_column = arguments.text_column, arguments.label_column
    options = api.DataOptions([text_column], label_column)

    def fit_model(rows, **vectoriser_options):
        model = make_pipeline(
            TfidfVectorizer(**vectoriser_options), CLASSIFIERS[arguments.classifier]()
        )
        return model.fit([row[text_column] for row in rows], [row[label_column] for row in rows])

    training_rows, test_rows = read_csv(arguments.train), read_csv(arguments.test)
    random.Random(0).shuffle(test_rows)
    scanned_rows, held_out_rows = test_rows[: arguments.scan_rows], test_rows[arguments.scan_rows :]
    models = {"Original": fit_model(training_rows)}
    with tempfile.TemporaryDirectory() as directory:
        run, output_path = Path(directory, "scan"), Path(directory, "extra.csv")
        bugs = api.scan(models["Original"], scanned_rows, out=run, rows=options).summary.bugs
        start_time = time.process_time()
        counts = api.augment(run, arguments.train, output_path, rows=options)
        print(
            f"augment wrote {counts.row_count:,} rows in {time.process_time() - start_time:.1f} s"
        )
        models["Augmented"] = fit_model(training_rows + read_csv(output_path))
    models["Character n-grams"] = fit_model(training_rows, analyzer="char_wb", ngram_range=(2, 5))

    texts = [(row[text_column],) for row in held_out_rows]
    labels = np.array([row[label_column] for row in held_out_rows])
    sampler = PerturbationSampler(PerturbationConfig(PERTURBATIONS, seed=1))
    samples = {name: {} for name in PERTURBATIONS}
    for index, text in enumerate(texts):
        for name, drawn in sampler.generate_samples(text).items():
            samples[name][index] = [sample.apply(text)[0] for sample in drawn]
    applier, generator = RuleApplier(sampler.config), random.Random(1)
    for bug in [bug for bug in bugs if bug.rule.new and bug.rule.kind == "phrase"][
        :PHRASE_BUG_COUNT
    ]:
        samples[bug.description] = {
            index: [apply_edits(text, edits)[0]]
            for index, text in enumerate(texts)
            if bug.class_name in (None, labels[index])
            and (edits := applier.draw_edits(bug.rule, text, generator))
        }

    is_correct = {
        name: model.predict([text for (text,) in texts]) == labels for name, model in models.items()
    }
    print(f"| {len(texts):,} held-out rows | {' | '.join(models)} |\n|---|---|---|---|")
    print(f"| Clean accuracy | {' | '.join(f'{x.mean():.1%}' for x in is_correct.values())} |")
    for description, row_samples in samples.items():
        rates = (
            compute_flip_rate(model, row_samples, labels, is_correct[name])
            for name, model in models.items()
        )
        cells = " | ".join(f"{rate:.2%}" for rate in rates)
        print(f"| {description} ({sum(map(bool, row_samples.values())):,} rows) | {cells} |")


if __name__ == "__main__":
    main()
