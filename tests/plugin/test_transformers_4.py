"""Under transformers 4, a checkpoint of transformers 5 gives the same logits or is refused."""

import json
import os
import subprocess
import sys

import pytest
import save_checkpoints
import torch
import transformers
from helpers import FAMILIES, ROOT, run_dala, save_tiny_model
from save_checkpoints import INCOMPATIBLE_CONFIGS, TEXTS

from textattack_dala import DALA, DalaError
from textattack_dala.inference.classifier import Classifier
from textattack_dala.plugin.baselines.recipe_files import create_baseline_recipe
from textattack_dala.plugin.recipe_files import create_preset_recipe

# isort: split
from textattack.models.wrappers import HuggingFaceModelWrapper

pytestmark = [pytest.mark.textattack, pytest.mark.slow]
CORE_PYTHON = ROOT / ".venv/bin/python"


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    if not CORE_PYTHON.exists():
        pytest.skip("requires the core environment, which ./run creates")
    root = tmp_path_factory.mktemp("transformers_5")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
    subprocess.run([CORE_PYTHON, save_checkpoints.__file__, root], env=environment, check=True)
    return root


def load_wrapper(directory):
    """As `textattack attack --model-from-huggingface` does."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(directory)
    return HuggingFaceModelWrapper(model, transformers.AutoTokenizer.from_pretrained(directory))


def assert_logits_match(directory, classifier):
    expected = json.loads((directory / "expected.json").read_text())
    logits = torch.cat([classifier.packed_model.compute_logits([text]) for text in TEXTS])
    torch.testing.assert_close(logits, torch.tensor(expected["logits"]), atol=1e-3, rtol=1e-3)
    assert classifier.fingerprint == expected["fingerprint"]  # One kit serves both environments.
    classifier.check_batch_consistency(TEXTS[:3])


@pytest.mark.parametrize("name", [*FAMILIES, "generic-tokenizer"])
def test_each_family_gives_the_logits_of_transformers_5(checkpoints, name):
    assert_logits_match(checkpoints / name, Classifier.from_pretrained(str(checkpoints / name)))


def test_the_recipe_reads_a_distilbert_whose_tokenizer_was_saved_as_berts(checkpoints):
    attack = DALA.build(load_wrapper(checkpoints / "cased"), "evade")
    assert_logits_match(checkpoints / "cased", attack.victim.victim.classifier)


@pytest.mark.parametrize("name", INCOMPATIBLE_CONFIGS)
def test_a_checkpoint_that_would_be_misread_is_refused(checkpoints, name):
    (key,) = INCOMPATIBLE_CONFIGS[name][1]
    with pytest.raises(DalaError, match=f"ignores its `{key}`"):
        Classifier.from_pretrained(str(checkpoints / name))
    with pytest.raises(DalaError, match=f"ignores its `{key}`"):
        DALA.build(load_wrapper(checkpoints / name))


def test_a_language_model_that_would_be_misread_is_refused(checkpoints):
    command = ["attack", "--model", checkpoints / "flan", "--prompt", "sst2", "--text", "Good."]
    assert "ignores its `scale_decoder_outputs`" in run_dala(*command, code=2)


@pytest.mark.parametrize(
    "build_attack", [create_preset_recipe("evade"), create_baseline_recipe("deepwordbug")]
)
def test_a_recipe_file_refuses_a_head_that_textattack_initialised(
    tmp_path, monkeypatch, build_attack
):
    save_tiny_model(tmp_path, "bert", transformers.AutoModelForMaskedLM)
    monkeypatch.setattr(sys, "argv", ["textattack", "--model-from-huggingface", str(tmp_path)])
    with pytest.raises(DalaError, match="not a trained classifier"):
        build_attack(load_wrapper(tmp_path))


def test_the_recipe_refuses_a_token_classifier(tmp_path):
    save_tiny_model(tmp_path, "bert", transformers.AutoModelForTokenClassification)
    with pytest.raises(DalaError, match="is a BertForTokenClassification"):
        DALA.build(load_wrapper(tmp_path))


def test_deberta_loads_under_a_torch_without_torchscript(checkpoints):
    script = (
        "import sys, torch; del torch.jit.script\n"
        "from textattack_dala.inference.classifier import Classifier\n"
        "for name in sys.argv[1:]:\n"
        "    print(Classifier.from_pretrained(name).compute_logits([('Wow!',)])[0].tolist())\n"
        "assert not hasattr(torch.jit, 'script')"
    )
    directories = [checkpoints / "deberta", checkpoints / "deberta-v1"]
    output = subprocess.check_output([sys.executable, "-c", script, *directories], text=True)
    for directory, line in zip(directories, output.splitlines(), strict=True):
        expected = json.loads((directory / "expected.json").read_text())["logits"][1]
        assert json.loads(line) == pytest.approx(expected, abs=1e-3)
