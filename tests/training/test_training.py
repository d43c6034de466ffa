import math

import pytest
import torch
from helpers import ROOT, load_demo_reviews, run_dala, save_tiny_model
from transformers import AutoModelForMaskedLM

from textattack_dala.detectors import Mahalanobis
from textattack_dala.inference.adapter import AdapterInputs
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.kit import Kit
from textattack_dala.training import loop
from textattack_dala.training.collapse import find_collapse_step
from textattack_dala.training.distil import LossTerms, compute_target_gains, distil_adapter
from textattack_dala.training.paper import (
    DataAlignmentLoss,
    train_paper_adapter,
)
from textattack_dala.training.paper_loss import compute_md_loss, compute_msp_loss
from textattack_dala.training.settings import FitSettings

ROWS = [((row["sentence"],), row["label"]) for row in load_demo_reviews()]


def test_the_losses_match_their_formulas():
    logits = torch.tensor([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]).log()
    expected = [1 - 1 / (1 + math.exp(-gap)) for gap in (0.2 - 0.7, 0.6 - 0.1)]
    assert compute_msp_loss(logits, torch.tensor([0, 0])).tolist() == pytest.approx(expected)
    # Variances 4 and 1/4, and an offset of (6, 2): sqrt(36/4 + 4*4) = 5.
    whitening = torch.diag(torch.tensor([0.5, 2.0]))
    assert compute_md_loss(
        torch.tensor([[7.0, 3.0]]), torch.ones(1, 2), whitening
    ).item() == pytest.approx(math.log(5))


def build_objective(stored_victim, masked_lm=None, **terms):
    victim = Classifier.from_pretrained(str(stored_victim.model))
    gaussian = Mahalanobis()
    gaussian.fit(victim.classify_texts([text for text, _ in ROWS]), torch.zeros(len(ROWS)))
    generator = MaskedLM.from_pretrained(
        str(masked_lm or stored_victim.masked_lm), keep_plain_layers=True
    )
    return DataAlignmentLoss(
        generator, victim, gaussian, ROWS, FitSettings(learning_rate=1e-2, **terms)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "layer_count"), [(None, 1), ("roberta", 2)], ids=["shared", "bridged"]
)
def test_only_lora_weights_change(stored_victim, tmp_path, family, layer_count):
    masked_lm = family and save_tiny_model(tmp_path, family, AutoModelForMaskedLM)
    objective = build_objective(stored_victim, masked_lm)
    assert objective.mask_filler.has_shared_vocabulary == (family is None)
    weights = dict(
        [*objective.peft_model.named_parameters(), *objective.victim.model.named_parameters()]
    )
    before = {name: weight.clone() for name, weight in weights.items()}
    train_paper_adapter(objective, 6, 4, None)
    changed = {name for name, weight in weights.items() if not weight.equal(before[name])}
    assert changed == {name for name in weights if "lora_" in name}
    assert len(changed) == 4 * layer_count  # A and B, on query and value.


@pytest.mark.parametrize(
    ("terms", "parts"), [({}, "msp md"), ({"md_term": False}, "msp"), ({"msp_term": False}, "md")]
)
def test_each_term_can_be_disabled(stored_victim, terms, parts):
    metrics = build_objective(stored_victim, **terms)([0, 1])
    assert metrics["loss"].item() == pytest.approx(
        sum(metrics[name].item() for name in parts.split())
    )


def test_three_tokens_in_ten_are_refilled(stored_victim):
    mask_filler, text = build_objective(stored_victim).mask_filler, [(" ".join(["film"] * 20),)]
    ids = mask_filler(text).inputs["input_ids"][0].tolist()
    original_ids = mask_filler.victim.encode_texts(text)["input_ids"][0]
    assert sum(new != old for new, old in zip(ids, original_ids, strict=True)) == 6


@pytest.mark.slow
def test_an_interrupted_fit_resumes_to_the_same_kit(stored_victim, tmp_path, monkeypatch):
    save = loop._save_checkpoint

    def save_and_interrupt(path, weights, optimizer, curves):
        save(path, weights, optimizer, curves)
        if len(curves["loss"]) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(loop, "_save_checkpoint", save_and_interrupt)
        run_dala(*stored_victim.fit_arguments, "--out", tmp_path, code=130)
    assert "no kit" in run_dala(
        *stored_victim.build_attack_arguments(tmp_path / "run"), "--kit", tmp_path, code=2
    )
    assert "`seed` was 0" in run_dala(
        *stored_victim.fit_arguments, "--out", tmp_path, "--seed", 1, code=2
    )
    run_dala(*stored_victim.fit_arguments, "--out", tmp_path)
    run_dala(*stored_victim.fit_arguments, "--out", tmp_path / "uninterrupted")
    expected_digest = Kit.from_directory(tmp_path / "uninterrupted").digest
    assert Kit.from_directory(tmp_path).digest == expected_digest
    assert "--overwrite" in run_dala(
        *stored_victim.fit_arguments, "--out", tmp_path, "--seed", 1, code=2
    )


def test_the_collapse_step_ends_the_first_window_at_the_threshold():
    assert find_collapse_step({"commonest_share": [0.0] * 20 + [1.0] * 20}) == 25
    assert find_collapse_step({"commonest_share": [0.2] * 40}) is None


def test_the_papers_settings_are_table_4():
    settings_by_task = {
        path.stem: FitSettings.from_toml(path) for path in (ROOT / "training/paper").glob("*.toml")
    }
    assert {
        name: (settings.batch_size, settings.learning_rate, settings.epochs)
        for name, settings in settings_by_task.items()
    } == {
        "sst2": (128, 1e-4, 20),
        "cola": (128, 5e-5, 20),
        "rte": (32, 1e-5, 20),
        "mrpc": (128, 1e-3, 20),
    }


@pytest.mark.slow
def test_the_adapter_learns_what_helps_for_each_label_word_and_tag(monkeypatch):
    """The gain is 1 if the word index equals the label, and otherwise -1. The second tag adds 1."""
    monkeypatch.setattr("textattack_dala.training.distil.STEPS", 300)
    generator = torch.Generator().manual_seed(0)
    words, labels, tags = torch.randint(2, (3, 2000), generator=generator)
    gain = 2.0 * (words == labels) - 1 + tags
    log = {"words": words, "labels": labels, "tags": tags, "md": torch.ones(2000, 2)}
    log["margin"] = torch.stack([0 * gain, 0.5 * gain.sinh()], dim=1)
    log["states"] = torch.randn(2000, 8, generator=generator)
    adapter, _ = distil_adapter(log, torch.eye(4), ["a: ", "b: "], 2, LossTerms(), 0)
    words_and_tags = torch.tensor([0, 1, 0]), ["a: ", "a: ", "b: "]
    for label, expected in enumerate([[1, -1, 2], [-1, 1, 0]]):
        inputs = AdapterInputs(torch.zeros(1, 8), torch.zeros(3, dtype=int), *words_and_tags, label)
        assert adapter.predict_gains(inputs).tolist() == pytest.approx(expected, abs=0.3)


def test_the_target_gain_matches_its_formula():
    log = {"margin": torch.tensor([[-5, -2]]), "md": torch.tensor([[10, 10 * math.e]])}
    assert compute_target_gains(log, LossTerms()).item() == pytest.approx(
        math.asinh((3 - 1) / 0.5), abs=1e-5
    )


@pytest.mark.slow
def test_a_model_that_cannot_guard_is_refused_before_any_training(stored_victim, tmp_path):
    output = run_dala(
        *stored_victim.fit_arguments,
        "--guard-model",
        stored_victim.model,
        "--out",
        tmp_path,
        code=2,
    )
    assert "no class called entailment" in output
