"""The int8 copy of a victim, against the float32 model that it approximates."""

import pytest
import torch
import transformers
from helpers import ROOT

from textattack_dala.inference import classifier
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.packing import is_onednn_compatible

pytestmark = pytest.mark.skipif(not is_onednn_compatible(torch.zeros(1)), reason="needs oneDNN")
TEXTS = [("A warm and funny story.",), ("Dull.",), ("The cast is good, but the plot is not.",)]


@pytest.fixture
def victim(monkeypatch):
    """One channel of the hidden state is an outlier, as in trained transformers."""
    monkeypatch.setattr(classifier, "get_auxiliary_dtype", lambda: torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ROOT / "tests/format_1/victim")
    torch.manual_seed(0)
    config = transformers.DistilBertConfig(
        vocab_size=len(tokenizer),
        dim=256,
        hidden_dim=384,
        n_layers=2,
        n_heads=4,
        initializer_range=0.06,
    )
    model = transformers.DistilBertForSequenceClassification(config).requires_grad_(False)
    model.distilbert.embeddings.LayerNorm.bias[7] = 10
    return Classifier(model, tokenizer)


def test_the_copy_approximates_the_victim_and_leaves_it_unchanged(victim):
    expected = victim.classify_texts(TEXTS)
    actual = victim.screening_model.classify_texts(TEXTS)
    error = (actual.features - expected.features).norm() / expected.features.norm()
    assert 1e-4 < error < 0.03
    assert torch.allclose(actual.logits, expected.logits, atol=0.05)
    assert victim.classify_texts(TEXTS).logits.equal(expected.logits)


def test_its_gradient_has_the_direction_of_the_exact_one(victim):
    def compute_gradient(model):
        offset = torch.zeros(256, requires_grad=True)
        with model.transform_embeddings(lambda vectors: vectors + offset):
            logits, _ = model.forward(dict(model.tokenizer(*TEXTS[0], return_tensors="pt")))
            return torch.autograd.grad(logits[0, 0], offset)[0]

    gradients = map(compute_gradient, (victim, victim.screening_model))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


def test_a_model_that_int8_distorts_gets_no_copy(victim):
    victim.model.classifier.weight *= 1000
    assert victim.screening_model is victim
