"""Randomly initialised victims, auxiliary models and rows, for runs that download nothing."""

import json
import random
import string
from importlib.resources import files

import torch
import transformers as hf
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer
from tokenizers.implementations.byte_level_bpe import ByteLevelBPETokenizer

DICTIONARY_PATH = files("symspellpy") / "frequency_dictionary_en_82_765.txt"
WORDS = DICTIONARY_PATH.read_text(encoding="utf-8-sig").split()[:8000:2]
TRAINING_ROW_COUNT = 400
LOGIT_MARGIN_STD = 3.0

SMALL_CONFIG = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
BERT_CONFIG = SMALL_CONFIG | {"intermediate_size": 128}
DISTILBERT_CONFIG = {"dim": 64, "hidden_dim": 128, "n_layers": 2, "n_heads": 2}
LARGE_INITIALISATION = {"initializer_range": 0.1}  # At 0.02, the logits barely depend on the text.
NLI_LABELS = {"id2label": dict(enumerate(["entailment", "neutral", "contradiction"]))}
RELATIVE_ATTENTION = {
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": ["p2c", "c2p"],
}
T5_CONFIG = {"d_model": 64, "d_kv": 32, "d_ff": 128, "num_layers": 2, "num_heads": 2}

GUARD = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
AUXILIARY_MODELS = {
    "distilbert/distilbert-base-uncased": (hf.DistilBertForMaskedLM, DISTILBERT_CONFIG),
    GUARD: (hf.DebertaV2ForSequenceClassification, BERT_CONFIG | NLI_LABELS | RELATIVE_ATTENTION),
    "google/flan-t5-large": (
        hf.T5ForConditionalGeneration,
        T5_CONFIG | {"feed_forward_proj": "gated-gelu", "decoder_start_token_id": 0},
    ),
    "cross-encoder/nli-deberta-v3-base": (
        hf.DebertaV2ForSequenceClassification,
        BERT_CONFIG | NLI_LABELS | RELATIVE_ATTENTION,
    ),
    "HuggingFaceTB/SmolLM2-135M": (hf.GPT2LMHeadModel, SMALL_CONFIG),
    "distilbert/distilgpt2": (hf.GPT2LMHeadModel, SMALL_CONFIG),
    "sentence-transformers/all-MiniLM-L6-v2": (hf.BertModel, BERT_CONFIG),
    "sentence-transformers/paraphrase-MiniLM-L6-v2": (hf.BertModel, BERT_CONFIG),
}
VICTIMS = {
    "small-float32": (
        hf.BertForSequenceClassification,
        BERT_CONFIG | LARGE_INITIALISATION,
        torch.float32,
    ),
    # Its vocabulary differs from the masked LM's, which tests another code path of `fit`.
    "small-float16": (
        hf.GPT2ForSequenceClassification,
        SMALL_CONFIG | LARGE_INITIALISATION,
        torch.float16,
    ),
    "distilbert-size": (
        hf.DistilBertForSequenceClassification,
        {"vocab_size": 30522, "initializer_range": 0.04},
        torch.float32,
    ),
}


def write_auxiliary_models(hub_cache):
    """Write each model to `hub_cache`, under the hub name that the package loads."""
    for name, (model_class, config) in AUXILIARY_MODELS.items():
        model, tokenizer = _build_model(model_class, config)
        if name == GUARD:
            model.classifier.bias.data[0] = 5.0  # Accept every edit, so the search continues.
        repository, commit = hub_cache / f"models--{name.replace('/', '--')}", "0" * 40
        (repository / "refs").mkdir(parents=True)
        (repository / "refs/main").write_text(commit)
        for part in (model, tokenizer):
            part.save_pretrained(repository / "snapshots" / commit)


@torch.no_grad()
def write_victim(name, directory, test_row_count):
    """Write the victim, and train.jsonl and test.jsonl: random texts with its predictions."""
    model_class, config, dtype = VICTIMS[name]
    model, tokenizer = _build_model(model_class, config)
    rng, weights = random.Random(0), [1 / rank for rank in range(10, 10 + len(WORDS))]
    texts = [
        " ".join(rng.choices(WORDS, weights, k=rng.randint(10, 24))) + "."
        for _ in range(TRAINING_ROW_COUNT + test_row_count)
    ]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    head = model.classifier if hasattr(model, "classifier") else model.score
    head_inputs = []
    with head.register_forward_pre_hook(lambda _, states: head_inputs.append(states[0])):
        model(**inputs)
    states = head_inputs[0]
    if states.ndim == 3:
        states = states[range(len(texts)), inputs["attention_mask"].sum(dim=1) - 1]
    # Balance the classes, and scale the logit margins to those of a trained model.
    mean = torch.nn.functional.normalize(states.mean(dim=0), dim=0)
    head.weight -= (head.weight @ mean)[:, None] * mean
    margins = head(states).diff()[:, 0]
    head.weight *= LOGIT_MARGIN_STD / margins.std()
    for part in (model.to(dtype), tokenizer):
        part.save_pretrained(directory)
    lines = [
        json.dumps({"text": text, "label": int(margin > 0)})
        for text, margin in zip(texts, margins, strict=True)
    ]
    (directory / "train.jsonl").write_text("\n".join(lines[:TRAINING_ROW_COUNT]))
    (directory / "test.jsonl").write_text("\n".join(lines[TRAINING_ROW_COUNT:]))


def _build_model(model_class, config):
    torch.manual_seed(0)
    tokenizer = (
        _build_bpe_tokenizer()
        if model_class.config_class is hf.GPT2Config
        else _build_word_piece_tokenizer()
    )
    sizes = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    return model_class(model_class.config_class(**sizes | config)).eval(), tokenizer


def _build_word_piece_tokenizer():
    special_tokens = {
        f"{role}_token": f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")
    }
    letters = string.ascii_lowercase + string.digits
    pieces = [
        *special_tokens.values(),
        *string.punctuation,
        *letters,
        *(f"##{letter}" for letter in letters),
        *WORDS,
    ]
    vocabulary = {piece: token_id for token_id, piece in enumerate(dict.fromkeys(pieces))}
    return _wrap_tokenizer(BertWordPieceTokenizer(vocabulary), special_tokens)


def _build_bpe_tokenizer():
    backend, end_token = ByteLevelBPETokenizer(), "<|endoftext|>"
    backend.train_from_iterator(iter([" ".join(WORDS)]), 8000, 1, False, [end_token])
    return _wrap_tokenizer(
        backend, dict.fromkeys(("bos_token", "eos_token", "pad_token"), end_token)
    )


def _wrap_tokenizer(backend, special_tokens):
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=512,
        model_input_names=["input_ids", "attention_mask"],
        **special_tokens,
    )
