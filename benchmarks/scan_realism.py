"""Compare the scan's `typo` flip rate with the rate under real slips, on six intent classifiers.

    python benchmarks/scan_realism.py BANKING77_DIRECTORY KEYBOARD.jsonl FINE_TUNED_MODEL --out DIR

The real slips come from the half of NoiseQA on which `typo` was not fitted. The exit status is 1
unless each ratio is within `MAX_RATIO`, and the scan orders every pair that real slips separate.
"""

import argparse
import csv
import json
import os
import random
import sys
from collections.abc import Callable
from itertools import combinations
from pathlib import Path

import numpy as np
from noiseqa import read_halves
from slip_replay import SlipReplayer
from transformers import pipeline

from textattack_dala import api
from textattack_dala.defences.normalised import get_normaliser
from textattack_dala.domain.user_code import load_user_object
from textattack_dala.edits.language import DEFAULT_LANGUAGE

type Predictor = Callable[[list[str]], list[str]]

VICTIMS_DIRECTORY = Path(__file__).with_name("victims")
MAX_RATIO, BOOTSTRAP_COUNT = 1.5, 2000


def memoise_predictor(predict: Predictor) -> Predictor:
    intents: dict[str, str] = {}

    def predict_once(texts: list[str]) -> list[str]:
        if new_texts := sorted(set(texts) - intents.keys(), key=lambda text: (len(text), text)):
            intents.update(zip(new_texts, map(str, predict(new_texts)), strict=True))
        return [intents[text] for text in texts]

    return predict_once


def build_predictors(fine_tuned_model: str) -> dict[str, Predictor]:
    predictors = {
        name: memoise_predictor(
            load_user_object(f"{VICTIMS_DIRECTORY / name}.py:model", "victim").predict
        )
        for name in ("word_tfidf", "character_tfidf", "minilm_head")
    }
    classifier = pipeline("text-classification", fine_tuned_model, batch_size=32, device="cpu")
    predictors["fine_tuned"] = memoise_predictor(
        lambda texts: [result["label"] for result in classifier(texts)]
    )
    normalise = get_normaliser(DEFAULT_LANGUAGE)
    for name in ("word_tfidf", "fine_tuned"):
        predictors[f"{name}_normalised"] = lambda texts, predict=predictors[name]: predict(
            list(map(normalise, texts))
        )
    return predictors


def compute_flip_shares(
    predict: Predictor, rows: list[dict[str, str]], retypings: list[list[str]]
) -> np.ndarray:
    """Return the share of each row's retypings that flip, or NaN if the row itself is wrong."""
    intents = np.array([row["category"] for row in rows])
    is_correct = np.array(predict([row["text"] for row in rows])) == intents
    texts = [text for index in np.flatnonzero(is_correct) for text in retypings[index]]
    predictions = np.array(predict(texts)).reshape(is_correct.sum(), -1)
    shares = np.full(len(rows), np.nan)
    shares[is_correct] = (predictions != intents[is_correct, None]).mean(axis=1)
    return shares


def find_separated_pairs(flip_shares: dict[str, np.ndarray]) -> list[tuple[str, str]]:
    """Return (lower, higher) wherever a 95% paired bootstrap interval over rows excludes 0."""
    row_count = len(next(iter(flip_shares.values())))
    indexes = np.random.default_rng(0).integers(row_count, size=(BOOTSTRAP_COUNT, row_count))
    rates = {name: np.nanmean(shares[indexes], axis=1) for name, shares in flip_shares.items()}
    pairs = []
    for first, second in combinations(rates, 2):
        low, high = np.quantile(rates[second] - rates[first], [0.025, 0.975])
        if low > 0 or high < 0:
            pairs.append((first, second) if low > 0 else (second, first))
    return pairs


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("banking77", type=Path, help="The directory of train.csv and test.csv.")
    parser.add_argument("keyboard", type=Path)
    parser.add_argument("fine_tuned_model")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--row-stride", type=int, default=3, help="Use every nth test row.")
    parser.add_argument("--replay-count", type=int, default=15, help="Retypings of each row.")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    os.environ["BANKING77_TRAIN"] = str(arguments.banking77 / "train.csv")
    with (arguments.banking77 / "test.csv").open(encoding="utf-8", newline="") as file:
        all_rows = list(csv.DictReader(file))
    rows, class_names = all_rows[:: arguments.row_stride], {row["category"] for row in all_rows}
    replayer, generator = SlipReplayer(read_halves(arguments.keyboard)[1]), random.Random(0)
    retypings = [
        [replayer.retype_text(row["text"], generator) for _ in range(arguments.replay_count)]
        for row in rows
    ]
    flip_shares, results = {}, {}
    for name, predict in build_predictors(arguments.fine_tuned_model).items():
        scan = api.scan(
            predict,
            [{"text": row["text"], "label": row["category"]} for row in rows],
            out=arguments.out / name,
            perturbations="typo",
            label_names=sorted(class_names),
        )
        flip_shares[name] = compute_flip_shares(predict, rows, retypings)
        typo, real_rate = scan.summary.perturbations["typo"], float(np.nanmean(flip_shares[name]))
        results[name] = {
            "row_count": typo.row_count,
            "real_rate": real_rate,
            "scan_rate": typo.flip_rate,
            "scan_interval": typo.interval,
            "ratio": typo.flip_rate / real_rate,
        }
        print(name, json.dumps(results[name]), flush=True)
    pairs = find_separated_pairs(flip_shares)
    misordered_pairs = [
        (lower, higher)
        for lower, higher in pairs
        if results[lower]["scan_rate"] >= results[higher]["scan_rate"]
    ]
    print(f"{len(rows)} rows. Real slips separate {len(pairs)} pairs.")
    print(f"Misordered by the scan: {misordered_pairs}")
    is_close = all(1 / MAX_RATIO <= result["ratio"] <= MAX_RATIO for result in results.values())
    sys.exit(0 if is_close and pairs and not misordered_pairs else 1)


if __name__ == "__main__":
    main()
