"""Ablate each component of the aligned adapter's training, on held-out edits of training rows.

python benchmarks/adapter_ablation.py --train sst2/train.jsonl --out work/edits

Every variant is trained on the first three quarters of one log of evaluated edits. For each round
in the last quarter, it then selects one edit, as the search does. The metric is the mean change in
the victim's logit margin that the selected edits cause.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import load_file

from textattack_dala.data import Examples
from textattack_dala.domain.defaults import DEMO_VICTIM
from textattack_dala.inference.adapter import AdapterInputs
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.kit.lookup import adapt_victim_to_kit, find_kit
from textattack_dala.kit.reference import sample_labelled_rows
from textattack_dala.training.aligned import (
    build_edit_log_collector,
    sample_exploration_rows,
    train_aligned_adapter,
)
from textattack_dala.training.distil import (
    WORD_FEATURES,
    LossTerms,
    compute_word_features,
    distil_adapter,
)
from textattack_dala.training.edit_log import join_logs
from textattack_dala.training.fit import EXPLORED_WORDS
from textattack_dala.victims import TransformersVictim


def predict_gains(adapter, log):
    tags = [adapter.tags[tag_index] for tag_index in log["tags"]]
    edit_indexes = torch.arange(len(tags))
    gains_by_label = [
        adapter.predict_gains(
            AdapterInputs(log["states"].float(), edit_indexes, log["words"], tags, label)
        )
        for label in (0, 1)
    ]
    return torch.stack(gains_by_label)[log["labels"], edit_indexes]


def print_selected_gain(name, predicted_gains, held_out_log):
    """Print the mean gain of each round's top-ranked edit, with its 95% margin of error."""
    _, counts = held_out_log["margin"][:, 0].unique_consecutive(return_counts=True)
    round_sizes, actual_gains = counts.tolist(), held_out_log["margin"].diff()[:, 0]
    rounds = zip(predicted_gains.split(round_sizes), actual_gains.split(round_sizes), strict=True)
    gains = torch.stack([actual[predicted.argmax()] for predicted, actual in rounds])
    error = 1.96 * gains.std() / len(gains) ** 0.5
    print(f"{name:42}{gains.mean():.2f} ± {error:.2f} over {len(gains)} rounds", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", required=True)
    parser.add_argument("--out", type=Path, required=True, help="The directory for the edit log.")
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    base_victim = TransformersVictim(Classifier.from_pretrained(DEMO_VICTIM))
    kit = find_kit(base_victim)
    victim = adapt_victim_to_kit(base_victim, kit)
    masked_lm = MaskedLM.from_pretrained(kit.manifest.masked_lm)
    rows = sample_labelled_rows(
        victim, Examples.open_source(options.train, [victim.label_names]), 0
    )
    exploration_rows = sample_exploration_rows(rows, options.effort * EXPLORED_WORDS, 0)
    collector = build_edit_log_collector(kit, victim)
    features = compute_word_features(masked_lm, victim.gradient_model, 1)
    options.out.mkdir(parents=True, exist_ok=True)
    train_aligned_adapter(collector, exploration_rows, features, 2, LossTerms(), 0, options.out)
    paths = sorted(options.out.glob("edits-*"), key=lambda path: int(path.stem.split("-")[1]))
    full_log = join_logs([load_file(path) for path in paths])
    split_index = len(full_log["words"]) * 3 // 4
    training_log = {name: values[:split_index] for name, values in full_log.items()}
    held_out_log = {name: values[split_index:] for name, values in full_log.items()}
    variants = {
        "Ours": (features, LossTerms()),
        "No label input": (features, LossTerms(by_label=False)),
        "The paper's sigmoid for the logit margin": (features, LossTerms(logit_margin=False)),
        "No MD term": (features, LossTerms(md=False)),
        "No probes of the victim": (features[:, :WORD_FEATURES], LossTerms()),
    }
    for name, (word_features, terms) in variants.items():
        adapter, _ = distil_adapter(training_log, word_features, collector.tags, 2, terms, 0)
        print_selected_gain(name, predict_gains(adapter, held_out_log), held_out_log)
    print_selected_gain("Random selection", torch.rand(len(held_out_log["words"])), held_out_log)


if __name__ == "__main__":
    main()
