"""Reclassify every reported success with plain transformers, independently of this package.

python benchmarks/verify.py RUN [RUN ...]
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer


@torch.no_grad()
def find_false_successes(run):
    """Return the indexes of the successes whose stored text does not flip the victim."""
    model_name = json.loads((run / "settings.json").read_text())["model"]
    model = AutoModelForSequenceClassification.from_pretrained(model_name)
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    false_indexes = []
    for record in map(json.loads, (run / "results.jsonl").read_text().splitlines()):
        if record["status"] == "succeeded":
            inputs = tokenizer(
                *record["adversarial"].values(), truncation=True, return_tensors="pt"
            )
            if model(**inputs).logits.argmax() == record["label"]:
                false_indexes.append(record["index"])
    return false_indexes


if __name__ == "__main__":
    indexes_by_run = {run: find_false_successes(Path(run)) for run in sys.argv[1:]}
    for run, indexes in indexes_by_run.items():
        print(f"{run}: {len(indexes)} successes do not flip the victim", indexes or "")
    sys.exit(any(indexes_by_run.values()))
