"""The batched classifier must match plain transformers on one text at a time."""

import os
import pickle

import pytest
import torch
import transformers
from accelerate import dispatch_model
from helpers import FAMILIES, load_demo_reviews, run_dala, save_tiny_model, save_tiny_victim
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Span
from textattack_dala.inference import classifier, loading
from textattack_dala.inference.classifier import PADDED_FAMILIES, Classifier
from textattack_dala.inference.gradients import GradientEstimator, GradientRequest
from textattack_dala.inference.packing import PackedLinear
from textattack_dala.victims import TransformersVictim

pytestmark = pytest.mark.slow
TEXTS = [(row["sentence"],) for row in load_demo_reviews()[:6]]
TEXTS += [("Good </s> film",), ("Bad.<|endoftext|>",), ("Wow!",), ("a [PAD] or a <pad>",)]
# The classifier hooks into submodules of these, which differ between transformers 4 and 5.
HOOKED_FAMILIES = {"bert", "cased", "mpnet", "bart", "t5", "xlnet"}
HEADS = {"modernbert": "head", "gpt2": "score", "llama": "score", "bart": "classification_head"}


@torch.no_grad()
def compute_reference_logits(directory, texts, **options):
    model = AutoModelForSequenceClassification.from_pretrained(directory, **options)
    tokenizer = AutoTokenizer.from_pretrained(directory)
    inputs = (tokenizer(*text, truncation=True, return_tensors="pt") for text in texts)
    return torch.cat([model(**text_inputs).logits for text_inputs in inputs]).float()


def test_every_family_that_is_padded_is_tested():
    assert {model_type for model_type, _, _ in FAMILIES.values()} >= PADDED_FAMILIES


def get_class_1_logit(readings, _):
    return readings.logits[:, 1]


@pytest.mark.parametrize(
    "family",
    [
        pytest.param(name, marks=[pytest.mark.both_environments] * (name in HOOKED_FAMILIES))
        for name in FAMILIES
    ],
)
def test_each_family_matches_plain_transformers(tmp_path, family):
    victim = Classifier.from_pretrained(str(save_tiny_model(tmp_path, family)))
    pairs = [first + second for first, second in zip(TEXTS, TEXTS[::-1], strict=True)]
    all_expected = compute_reference_logits(tmp_path, TEXTS + pairs).chunk(2)
    for texts, expected in zip((TEXTS, pairs), all_expected, strict=True):
        for variant in (victim, victim.packed_model):
            torch.testing.assert_close(
                variant.compute_logits(texts), expected, atol=1e-3, rtol=1e-3
            )
    assert {type(layer) for layer in victim.model.modules()}.isdisjoint([PackedLinear])
    assert victim.low_precision_model.compute_logits(TEXTS).isfinite().all()
    requests = [GradientRequest(text, 1, [Span(0, 0, 3)], [0], ["film"]) for text in TEXTS]
    plain, packed, low_precision = (
        torch.cat(
            [
                estimates.changes
                for estimates in GradientEstimator(variant, get_class_1_logit)(requests)
            ]
        )
        for variant in (victim, victim.packed_model, victim.low_precision_model)
    )
    torch.testing.assert_close(packed, plain, atol=1e-4, rtol=1e-2)
    assert low_precision.abs().sum() > 0


@pytest.mark.parametrize("family", HEADS)
def test_features_equal_the_input_of_the_head(tmp_path, family):
    victim, head_inputs = Classifier.from_pretrained(str(save_tiny_model(tmp_path, family))), []
    features = victim.classify_texts(TEXTS[:6]).features
    getattr(victim.model, HEADS[family]).register_forward_pre_hook(
        lambda _, x: head_inputs.append(x[0])
    )
    for text in TEXTS[:6]:
        victim.model(**victim.tokenizer(*text, return_tensors="pt"))
    expected = torch.cat([states[:, -1] if states.dim() == 3 else states for states in head_inputs])
    torch.testing.assert_close(features, expected, atol=1e-3, rtol=1e-3)


def test_a_text_is_not_truncated_without_a_context_window(tmp_path):
    directory, long_texts = save_tiny_model(tmp_path, "xlnet"), [("good " * 600 + "bad",)]
    AutoTokenizer.from_pretrained(directory, model_max_length=10**30).save_pretrained(directory)
    torch.testing.assert_close(
        Classifier.from_pretrained(str(directory)).compute_logits(long_texts),
        compute_reference_logits(directory, long_texts),
    )


def test_a_fit_stops_if_batching_changes_the_logits(tmp_path, monkeypatch):
    files = save_tiny_victim(tmp_path, "xlnet")
    monkeypatch.setattr(classifier, "PADDED_FAMILIES", {"xlnet"})
    assert "its successes could be false" in run_dala(*files.fit_arguments, code=2)


def test_an_offloaded_model_matches_the_resident_one(tmp_path):
    plain = Classifier.from_pretrained(str(save_tiny_model(tmp_path, "bert")))
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    dispatch_model(model, {"bert": "disk", "classifier": "cpu"}, offload_dir=tmp_path / "disk")
    victim = TransformersVictim(Classifier(model, plain.tokenizer))
    victim.check_fidelity(TEXTS)
    assert (victim.fingerprint, victim.low_precision_reader, victim.gradient_model) == (
        plain.fingerprint,
        None,
        None,
    )
    torch.testing.assert_close(victim.read(TEXTS).logits, plain.compute_logits(TEXTS))


@pytest.mark.skipif(torch.cuda.is_available(), reason="chooses the CPU's precision")
@pytest.mark.parametrize("native_dtype", [torch.bfloat16, torch.float32])
def test_a_half_precision_checkpoint_is_never_copied(tmp_path, monkeypatch, native_dtype):
    monkeypatch.setattr(loading, "get_auxiliary_dtype", lambda: native_dtype)
    directory = save_tiny_model(tmp_path, "bert")
    AutoModelForSequenceClassification.from_pretrained(directory).bfloat16().save_pretrained(
        directory
    )
    victim = Classifier.from_pretrained(str(directory))
    assert victim.model.dtype == native_dtype
    assert victim.low_precision_model.model is victim.model
    expected = compute_reference_logits(directory, TEXTS, dtype=native_dtype)
    torch.testing.assert_close(victim.compute_logits(TEXTS), expected, atol=1e-4, rtol=0)


def test_a_copy_with_other_pooling_leaves_the_original_unchanged(tmp_path):
    original = Classifier.from_pretrained(str(save_tiny_model(tmp_path, "modernbert")))
    features = original.packed_model.classify_texts(TEXTS).features
    pooled = original.copy_with_pooling(False)
    states = original.model.base_model(**original.tokenizer(*TEXTS[0], return_tensors="pt"))[0]
    torch.testing.assert_close(
        pooled.packed_model.classify_texts(TEXTS[:1]).features, states[:, 0], atol=1e-3, rtol=1e-3
    )
    assert original.packed_model.classify_texts(TEXTS).features.equal(features)


def test_a_model_on_another_device_gets_no_low_precision_copy(tmp_path, monkeypatch):
    victim = Classifier.from_pretrained(str(save_tiny_model(tmp_path, "bert")))
    monkeypatch.setattr(classifier, "get_auxiliary_dtype", lambda: torch.bfloat16)
    monkeypatch.setattr(classifier, "get_device", lambda: torch.device("xpu"))
    assert victim.low_precision_model is victim


@pytest.mark.both_environments
def test_pickled_weights_load_but_run_no_code_and_ask_for_no_conversion(tmp_path, monkeypatch):
    directory, marker, recorded_options = save_tiny_model(tmp_path, "bert"), tmp_path / "ran", []
    safe = Classifier.from_pretrained(str(directory))
    (directory / "model.safetensors").unlink()
    torch.save(safe.model.state_dict(), directory / "pytorch_model.bin")
    resolve = transformers.modeling_utils._get_resolved_checkpoint_files

    def record_options(**options):
        recorded_options.append(
            (options["use_safetensors"], os.getenv("DISABLE_SAFETENSORS_CONVERSION"))
        )
        return resolve(**options)

    monkeypatch.setattr(
        transformers.modeling_utils, "_get_resolved_checkpoint_files", record_options
    )
    assert Classifier.from_pretrained(str(directory)).fingerprint == safe.fingerprint
    assert recorded_options == [(None, "true")]

    class Code:
        def __reduce__(self):
            return os.mkdir, (str(marker),)

    (directory / "pytorch_model.bin").write_bytes(pickle.dumps(Code(), protocol=2))
    with pytest.raises(DalaError, match="Cannot load the model"):
        Classifier.from_pretrained(str(directory))
    assert not marker.exists()
