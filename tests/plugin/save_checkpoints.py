"""Run under transformers 5: save tiny checkpoints, each with the logits that it gives there."""

import json
import sys
from pathlib import Path

import torch
import transformers
from helpers import FAMILIES, save_tiny_model

from textattack_dala.inference.classifier import Classifier

TEXTS = [("A fine film, with a dull ending.",), ("Wow!",), ("Naïve,  and so on\n",)]
TEXTS += [("The cast is good.", "The plot is not.")]
ROPE = {"rope_type": "default", "rope_theta": 500.0}
INCOMPATIBLE_CONFIGS = {
    "llama-theta": ("llama", {"rope_parameters": ROPE}),
    "qwen2-theta": ("qwen2", {"rope_parameters": ROPE}),
    "mistral-linear": (
        "mistral",
        {"rope_parameters": {"rope_type": "linear", "rope_theta": 10000.0, "factor": 4.0}},
    ),
    "modernbert-theta": (
        "modernbert",
        {"rope_parameters": {"full_attention": ROPE, "sliding_attention": ROPE}},
    ),
    "modernbert-layers": ("modernbert", {"layer_types": ["full_attention"] * 2}),
}
"""Each has a config key that transformers 4 ignores."""


@torch.no_grad()
def save_expected_outputs(directory):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(directory)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    logits = [model(**tokenizer(*text, return_tensors="pt")).logits[0].tolist() for text in TEXTS]
    expected = {"logits": logits, "fingerprint": Classifier(model, tokenizer).fingerprint}
    (directory / "expected.json").write_text(json.dumps(expected))


def save_checkpoints(root):
    assert int(transformers.__version__.split(".")[0]) >= 5
    for family in FAMILIES:
        save_expected_outputs(save_tiny_model(root / family, family))
    for name, (family, config) in INCOMPATIBLE_CONFIGS.items():
        save_tiny_model(root / name, family, **config)
    generic = save_tiny_model(root / "generic-tokenizer", "bert")
    transformers.TokenizersBackend.from_pretrained(generic).save_pretrained(generic)
    save_expected_outputs(generic)
    save_tiny_model(
        root / "flan", "t5", transformers.AutoModelForSeq2SeqLM, tie_word_embeddings=False
    )


if __name__ == "__main__":
    save_checkpoints(Path(sys.argv[1]))
