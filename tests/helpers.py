import contextlib
import csv
import io
import json
import socket
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download

from textattack_dala.cli import main
from textattack_dala.cli.demo import DEMO_DATA_PATH
from textattack_dala.domain.defaults import DEMO_VICTIM
from textattack_dala.inference.classifier import Classifier
from textattack_dala.kit.lookup import adapt_victim_to_kit, find_kit
from textattack_dala.victims import TransformersVictim

VICTIM = DEMO_VICTIM
ROOT = Path(__file__).parents[1]
UNCASED, CASED = "distilbert/distilbert-base-uncased", "distilbert/distilbert-base-cased"
ROBERTA, GPT2 = "distilbert/distilroberta-base", "distilbert/distilgpt2"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
XLM_ROBERTA_MAX_RANK = 10_000
SMALL_CONFIG = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
BART_CONFIG = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "init_std": 0.3}
BART_CONFIG |= {
    f"{side}_{size}": 4
    for side in ("encoder", "decoder")
    for size in ("attention_heads", "ffn_dim")
}
DECODER_CONFIG = SMALL_CONFIG | {"num_key_value_heads": 2}
T5_CONFIG = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 2}
T5_CONFIG |= {"decoder_start_token_id": 0}
CENTRED_HEADS = {
    "XLNetForSequenceClassification": "logits_proj",
    "XLMRobertaForSequenceClassification": "classifier.out_proj",
    "RobertaForSequenceClassification": "classifier.out_proj",
}
"""Unless its bias is centred, each of these random models predicts one class by a wide margin."""
FAMILIES = {
    "bert": ("bert", UNCASED, SMALL_CONFIG),
    "cased": ("distilbert", CASED, {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64}),
    "roberta": ("roberta", ROBERTA, SMALL_CONFIG | {"max_position_embeddings": 514}),
    "xlm-roberta": ("xlm-roberta", XLM_ROBERTA, SMALL_CONFIG),
    "deberta": (
        "deberta-v2",
        ROBERTA,
        SMALL_CONFIG | {"pooler_hidden_size": 32, "pad_token_id": 1},
    ),
    "gpt2": ("gpt2", GPT2, {"n_embd": 32, "n_layer": 2, "n_head": 2}),
    "bart": ("bart", ROBERTA, BART_CONFIG),
    "xlnet": ("xlnet", ROBERTA, {"d_model": 32, "n_layer": 2, "n_head": 2, "d_inner": 64}),
    "t5": ("t5", "google/flan-t5-small", T5_CONFIG),
    "electra": ("electra", UNCASED, SMALL_CONFIG),
    "albert": ("albert", UNCASED, SMALL_CONFIG),
    "convbert": ("convbert", UNCASED, SMALL_CONFIG | {"embedding_size": 32}),
    "camembert": ("camembert", ROBERTA, SMALL_CONFIG | {"max_position_embeddings": 514}),
    "mpnet": ("mpnet", ROBERTA, SMALL_CONFIG),
    "deberta-v1": (
        "deberta",
        ROBERTA,
        SMALL_CONFIG | {"pooler_hidden_size": 32, "pad_token_id": 1},
    ),
    "modernbert": (
        "modernbert",
        UNCASED,
        SMALL_CONFIG | {"pad_token_id": 0, "classifier_pooling": "mean"},
    ),
    # The tokenizer's pad token differs from the config's `pad_token_id`.
    "llama": ("llama", ROBERTA, DECODER_CONFIG | {"pad_token_id": 0}),
    "mistral": ("mistral", GPT2, DECODER_CONFIG | {"pad_token_id": 50256}),
    "qwen2": ("qwen2", GPT2, DECODER_CONFIG),
}


def run_dala(*arguments, code=0):
    """Run the CLI in this process, assert that it exits with `code`, and return its output."""
    output, exit_code = io.StringIO(), 0
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as system_exit:
            exit_code = system_exit.code
    assert exit_code == code, output.getvalue()
    return output.getvalue()


def load_victim(model, kit=None):
    victim = TransformersVictim(Classifier.from_pretrained(model))
    kit = find_kit(victim, kit)
    return adapt_victim_to_kit(victim, kit), kit


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server_socket:
        return server_socket.getsockname()[1]


def load_demo_reviews():
    with DEMO_DATA_PATH.open() as file:
        return [
            {"sentence": row["sentence"], "label": int(row["label"] == "positive")}
            for row in csv.DictReader(file)
        ]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_results(run):
    return [json.loads(line) for line in (run / "results.jsonl").read_text().splitlines()]


def read_summary(run):
    return json.loads((run / "summary.json").read_text())


def read_untimed_results(run):
    return [
        {key: value for key, value in row.items() if key != "seconds"} for row in read_results(run)
    ]


@torch.no_grad()
def predict_with_transformers(name, texts):
    """The oracle: plain transformers, one unpadded text at a time."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    encoded = (tokenizer(*text, truncation=True, return_tensors="pt") for text in texts)
    return [int(model(**inputs).logits.argmax()) for inputs in encoded]


def assert_successes_flip(name, run):
    successes = [row for row in read_results(run) if row["status"] == "succeeded"]
    assert successes
    texts = [tuple(row["adversarial"].values()) for row in successes]
    for prediction, row in zip(predict_with_transformers(name, texts), successes, strict=True):
        assert prediction != row["label"], row


@cache
def _load_tokenizer(name):
    if name == XLM_ROBERTA:
        return _build_pruned_xlm_roberta_tokenizer()
    return transformers.AutoTokenizer.from_pretrained(name)


def _build_pruned_xlm_roberta_tokenizer():
    """Keep the special tokens, Latin characters and most frequent ASCII pieces of 250,002."""
    definition = json.loads(Path(hf_hub_download(XLM_ROBERTA, "tokenizer.json")).read_bytes())
    special_tokens = {token["content"]: token for token in definition["added_tokens"]}
    definition["model"]["vocab"] = vocabulary = [
        [piece, score]
        for rank, (piece, score) in enumerate(definition["model"]["vocab"])
        if piece in special_tokens
        or (len(piece) == 1 and piece <= "\xff")
        or (rank < XLM_ROBERTA_MAX_RANK and piece.removeprefix("\u2581").isascii())
    ]
    for token_id, (piece, _) in enumerate(vocabulary):
        if piece in special_tokens:
            special_tokens[piece]["id"] = token_id
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "tokenizer.json").write_text(json.dumps(definition))
        return transformers.AutoTokenizer.from_pretrained(
            directory, config=transformers.XLMRobertaConfig(), model_max_length=512
        )


def save_tiny_model(
    directory, family, auto_class=transformers.AutoModelForSequenceClassification, **overrides
):
    """Save the architecture and tokenizer of `family`, with small random weights."""
    model_type, tokenizer_name, sizes = FAMILIES[family]
    tokenizer = _load_tokenizer(tokenizer_name)
    settings = {"vocab_size": len(tokenizer), "initializer_range": 0.3, **sizes, **overrides}
    torch.manual_seed(0)
    model = auto_class.from_config(transformers.AutoConfig.for_model(model_type, **settings)).eval()
    if head_name := CENTRED_HEADS.get(type(model).__name__):
        logits = model(**tokenizer("A fair film.", return_tensors="pt")).logits
        model.get_submodule(head_name).bias.data -= logits[0].detach()
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


@dataclass
class TinyVictimFiles:
    model: Path
    masked_lm: Path
    data: Path

    @property
    def fit_arguments(self):
        models = ["--model", self.model, "--masked-lm", self.masked_lm]
        return ["fit", *models, "--train", self.data, "--effort", 0.005, "--steps", 4]

    def build_attack_arguments(self, output_directory, data=None):
        paths = ["--model", self.model, "--data", data or self.data, "--out", output_directory]
        return ["attack", *paths, "--preset", "evade", "--no-judge", "--query-budget", 30]


def save_tiny_victim(directory, family, masked_lm="bert", pairs=False, class_count=2):
    """Save a tiny victim, a tiny masked LM, and rows labelled with the victim's predictions."""
    model = save_tiny_model(directory / "victim", family, num_labels=class_count)
    sentences = [row["sentence"] for row in load_demo_reviews()]
    texts = (
        list(zip(sentences, sentences[::-1], strict=True)) if pairs else [(s,) for s in sentences]
    )
    columns = ("premise", "hypothesis") if pairs else ("sentence",)
    rows = [
        dict(zip(columns, text, strict=True)) | {"label": label}
        for text, label in zip(texts, predict_with_transformers(model, texts), strict=True)
    ]
    masked_lm_directory = save_tiny_model(
        directory / "mlm", masked_lm, transformers.AutoModelForMaskedLM
    )
    return TinyVictimFiles(model, masked_lm_directory, write_rows(directory / "rows.jsonl", rows))
