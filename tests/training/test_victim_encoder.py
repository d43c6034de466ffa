"""The configuration of the authors' code: the victim's encoder as generator, and large batches."""

import shutil

import pytest
import torch
from helpers import ROOT, load_demo_reviews, load_victim, run_dala, save_tiny_model
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForMaskedLM

from textattack_dala.defences.normalised import NormalisedVictim
from textattack_dala.detectors import Mahalanobis
from textattack_dala.domain.errors import DalaError
from textattack_dala.edits.language import DEFAULT_LANGUAGE
from textattack_dala.inference import loading, lora
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.generator import load_generator
from textattack_dala.pipeline.attackers import BatchedAttacker
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.training import loop, mask_filling, paper
from textattack_dala.training.settings import FitSettings
from textattack_dala.victims import TransformersVictim

pytestmark = pytest.mark.slow
QUERY, KEY = (f"bert.encoder.layer.0.attention.self.{part}.weight" for part in ("query", "key"))
HEAD = "cls.predictions.transform.dense.weight"


def build_paper_attack(victim, kit, adapter=True):
    config = PipelineConfig(
        model=victim, kit=kit, preset="paper", adapter=adapter, default_detectors=False
    )
    return build_pipeline(config).attack


def save_masked_lm(directory, **changes):
    """Save a masked LM with the stored victim's vocabulary and sizes, and new weights."""
    shutil.copytree(ROOT / "tests/format_1/mlm", directory, dirs_exist_ok=True)
    config = AutoConfig.from_pretrained(directory, **changes)
    torch.manual_seed(1)
    AutoModelForMaskedLM.from_config(config).save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def other_masked_lm(tmp_path_factory):
    return save_masked_lm(tmp_path_factory.mktemp("mlm"))


@pytest.fixture(scope="module")
def kit(stored_victim, other_masked_lm, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("kit")
    options = ["--masked-lm", other_masked_lm, "--victim-encoder", "--learning-rate", 0.01]
    run_dala(*stored_victim.fit_arguments, *options, "--loss", "paper", "--out", output_directory)
    return output_directory


@pytest.mark.parametrize("adapter", [True, False])
def test_the_generator_is_the_victims_encoder_under_the_masked_lms_head(
    stored_victim, other_masked_lm, kit, adapter
):
    victim, loaded_kit = load_victim(str(stored_victim.model), kit)
    wrapped_victim = NormalisedVictim(victim, DEFAULT_LANGUAGE) if adapter else victim
    attack = build_paper_attack(wrapped_victim, loaded_kit, adapter)
    weights = attack.masked_lm.model.state_dict()
    victim_weights, base_weights = (
        load_file(directory / "model.safetensors")
        for directory in (stored_victim.model, other_masked_lm)
    )

    def has_weight_of(name, source):
        return weights[name].equal(source[name].to(weights[name].dtype))

    assert (
        has_weight_of(KEY, victim_weights)
        and not has_weight_of(KEY, base_weights)
        and has_weight_of(HEAD, base_weights)
    )
    assert has_weight_of(QUERY, victim_weights) != adapter


def test_a_victim_encoder_kit_is_refused_as_a_surrogate(kit, tmp_path):
    other = Classifier.from_pretrained(
        str(save_tiny_model(tmp_path, "bert", initializer_range=0.2))
    )
    victim = TransformersVictim(other, score_only=True)
    with pytest.raises(DalaError, match="serves that model alone"):
        BatchedAttacker(build_paper_attack(victim, kit))


@pytest.mark.parametrize(
    ("family", "problem"), [("roberta", "families"), ("bert", "vocabularies"), (None, "sizes")]
)
def test_a_masked_lm_that_does_not_match_is_refused(stored_victim, tmp_path, family, problem):
    if family:
        masked_lm = save_tiny_model(tmp_path / "mlm", family, AutoModelForMaskedLM)
    else:
        masked_lm = save_masked_lm(tmp_path / "mlm", num_hidden_layers=2)
    options = ["--masked-lm", masked_lm, "--victim-encoder", "--out", tmp_path / "kit"]
    assert f"their {problem} differ" in run_dala(*stored_victim.fit_arguments, *options, code=2)
    assert not (tmp_path / "kit").exists()


def test_accumulation_gives_the_gradient_of_one_large_batch(stored_victim, monkeypatch):
    # Remove randomness and reduced precision.
    monkeypatch.setattr(mask_filling, "MASKED_SHARE", 1)
    monkeypatch.setattr(lora, "DROPOUT", 0)
    for module in (loading, loop):
        monkeypatch.setattr(module, "get_auxiliary_dtype", lambda: torch.float32)
    monkeypatch.setattr(paper, "CPU_MICRO_BATCH_TOKENS", 60)
    rows = [((row["sentence"],), row["label"]) for row in load_demo_reviews()[:12]]
    victim, gaussian = Classifier.from_pretrained(str(stored_victim.model)), Mahalanobis()
    gaussian.fit(victim.classify_texts([text for text, _ in rows]), torch.zeros(len(rows)))
    generator = load_generator(str(stored_victim.masked_lm))
    objective = paper.DataAlignmentLoss(generator, victim, gaussian, rows, FitSettings())
    assert len(set(map(len, objective.split_batch(range(12))))) > 1

    loss = objective(range(12))["loss"]
    expected = torch.autograd.grad(
        loss, list(lora.get_trainable_parameters(objective.peft_model).values())
    )
    accumulated = []
    monkeypatch.setattr(
        torch.nn.utils,
        "clip_grad_norm_",
        lambda weights, _: accumulated.extend(weight.grad for weight in weights),
    )
    _, curves = paper.train_paper_adapter(objective, 1, 12, None)
    assert curves["loss"] == pytest.approx([loss.item()], abs=1e-4)
    accumulated, expected = (
        torch.cat([part.flatten() for part in gradients]) for gradients in (accumulated, expected)
    )
    assert (accumulated - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("task", ["sst2", "cola", "rte", "mrpc"])
def test_the_two_configurations_differ_only_in_the_encoder(task):
    paper_path, authors_path = (
        ROOT / "training/paper" / subdirectory / f"{task}.toml" for subdirectory in ("", "authors")
    )
    assert FitSettings.from_toml(authors_path) == FitSettings.from_toml(
        paper_path, victim_encoder=True
    )
