"""Auxiliary models trade precision for speed and memory, and are loaded lazily."""

import copy

import pytest
import torch
import transformers
from helpers import run_dala, save_tiny_model

from textattack_dala import DalaError
from textattack_dala.inference import runtime
from textattack_dala.inference.layers import skip_unused_relative_positions
from textattack_dala.inference.loading import load_auxiliary_model
from textattack_dala.validity import meaning


@pytest.mark.slow
@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize(
    "family", ["bert", "deberta", "gpt2", pytest.param("t5", marks=pytest.mark.both_environments)]
)
def test_an_auxiliary_model_is_close_to_plain_transformers(tmp_path, family, int8):
    auto_class = transformers.AutoModelForSequenceClassification
    directory = str(save_tiny_model(tmp_path, family, initializer_range=0.1))
    model, tokenizer = load_auxiliary_model(auto_class, directory, int8=int8)
    inputs = tokenizer("A rather plain film, with a fine cast.", return_tensors="pt")
    expected = auto_class.from_pretrained(directory).base_model(
        **add_decoder_inputs(family, inputs)
    )[0]
    actual = (
        model.base_model(**add_decoder_inputs(family, inputs.to(model.device)))[0].float().cpu()
    )
    is_exact = not int8 and runtime.get_auxiliary_dtype() == torch.float32
    assert (actual - expected).norm() / expected.norm() < (1e-5 if is_exact else 0.03)
    if int8 and model.device.type == "cpu":
        byte_count = sum(weight.nbytes for weight in model.parameters())
        assert byte_count < 1.3 * sum(weight.numel() for weight in model.parameters())


def add_decoder_inputs(family, inputs):
    return {**inputs, "decoder_input_ids": inputs["input_ids"]} if family == "t5" else inputs


@pytest.mark.slow
@pytest.mark.both_environments
def test_deberta_is_unchanged_by_skipping_unused_relative_positions():
    torch.manual_seed(0)
    config = transformers.DebertaV2Config(
        vocab_size=50,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        initializer_range=0.5,
        max_position_embeddings=32,
        relative_attention=True,
        position_buckets=16,
        pos_att_type=["p2c", "c2p"],
    )
    plain = transformers.DebertaV2Model(config).eval()
    restricted = copy.deepcopy(plain)
    skip_unused_relative_positions(restricted)
    for length in (1, 5, 9, 16, 30, 3):
        input_ids = torch.randint(1, 50, (2, length))
        torch.testing.assert_close(restricted(input_ids)[0], plain(input_ids)[0])
        assert restricted.encoder.layer[0].attention.self.pos_ebd_size == min(length, 16)


def test_the_precision_variable_forces_float32(monkeypatch):
    monkeypatch.setenv("DALA_PRECISION", "float32")
    assert runtime.get_auxiliary_dtype.__wrapped__() == torch.float32
    monkeypatch.setenv("DALA_PRECISION", "fp32")
    with pytest.raises(DalaError, match="auto or float32"):
        runtime.get_auxiliary_dtype.__wrapped__()


@pytest.mark.slow
def test_a_judge_with_no_weights_stops_only_a_run_that_needs_it(tmp_path, stored):
    judge = save_tiny_model(tmp_path / "judge", "t5", transformers.AutoModelForSeq2SeqLM)
    (judge / "model.safetensors").unlink()
    attack = ["attack", "--model", "victim", "--kit", "kit", "--data", "rows.jsonl"]
    attack += ["-n", 3, "--judge", judge]
    load_count = meaning.load_meaning_model.cache_info().misses
    run_dala(*attack, "--out", tmp_path / "typos", "--edits", "typo")
    assert meaning.load_meaning_model.cache_info().misses == load_count
    output = run_dala(*attack, "--out", tmp_path / "words", "--preset", "evade", code=2)
    assert "Cannot load the model" in output
    assert not (tmp_path / "words/summary.json").exists()
