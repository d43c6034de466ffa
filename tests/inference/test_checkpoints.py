"""A checkpoint is refused unless its head was trained for the task that it is loaded for."""

import json

import peft
import pytest
import transformers
from helpers import run_dala, save_tiny_model

from textattack_dala import DalaError
from textattack_dala.inference.classifier import Classifier

pytestmark = pytest.mark.slow


def update_config(directory, **changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return str(directory)


def attack_text(model, *options):
    return run_dala("attack", "--model", model, "--text", "A fine film.", *options, code=2)


@pytest.mark.parametrize("family", ["bert", "deberta"])
@pytest.mark.parametrize("task", ["TokenClassification", "MultipleChoice", "QuestionAnswering"])
def test_a_head_of_another_task_is_refused(tmp_path, family, task):
    output = attack_text(
        save_tiny_model(tmp_path, family, getattr(transformers, f"AutoModelFor{task}"))
    )
    assert f"For{task}, and" in output


def test_a_token_classifier_with_every_weight_of_a_sequence_classifier_is_refused(tmp_path):
    """As dslim/bert-base-NER, which keeps an unused pooler."""
    name = update_config(
        save_tiny_model(tmp_path, "bert"), architectures=["BertForTokenClassification"]
    )
    assert "is a BertForTokenClassification" in attack_text(name)
    classifier = save_tiny_model(tmp_path / "classifier", "bert")
    assert "is a BertForTokenClassification" in attack_text(classifier, "--judge", name)


@pytest.mark.both_environments
def test_a_head_with_another_shape_is_refused(tmp_path):
    name = update_config(save_tiny_model(tmp_path, "bert"), id2label={0: "a", 1: "b", 2: "c"})
    assert "lacks classifier.bias, classifier.weight" in attack_text(name)


def test_a_trained_head_under_the_architecture_of_its_base_model_loads(tmp_path):
    fingerprint = Classifier.from_pretrained(str(save_tiny_model(tmp_path, "bert"))).fingerprint
    name = update_config(tmp_path, architectures=["BertForMaskedLM"])
    assert Classifier.from_pretrained(name).fingerprint == fingerprint


@pytest.mark.both_environments
@pytest.mark.parametrize(
    ("family", "auto_class", "expected"),
    [
        ("gpt2", "AutoModelForSequenceClassification", "is a GPT2ForSequenceClassification"),
        ("bert", "AutoModelForMaskedLM", "is a BertForMaskedLM"),
        ("llama", "AutoModel", "not a trained language model: its checkpoint lacks lm_head"),
    ],
)
def test_a_prompted_model_needs_a_trained_language_head(tmp_path, family, auto_class, expected):
    directory = save_tiny_model(tmp_path, family, getattr(transformers, auto_class))
    assert expected in attack_text(directory, "--prompt", "sst2")


@pytest.mark.parametrize("task_type", ["TOKEN_CLS", None])
def test_an_adapter_of_a_token_classifier_is_refused(tmp_path, task_type):
    directory = save_tiny_model(tmp_path / "base", "bert")
    base = update_config(directory, architectures=["BertForTokenClassification"])
    model = transformers.AutoModelForTokenClassification.from_pretrained(base)
    peft_model = peft.get_peft_model(model, peft.LoraConfig(task_type=task_type))
    peft_model.save_pretrained(tmp_path / "adapter")
    with pytest.raises(DalaError, match=task_type or "is a BertForTokenClassification"):
        Classifier.from_pretrained(str(tmp_path / "adapter"))


@pytest.mark.both_environments
def test_loading_prints_no_progress_bar(tmp_path, capfd):
    directory = save_tiny_model(tmp_path, "bert")
    capfd.readouterr()
    Classifier.from_pretrained(str(directory))
    assert capfd.readouterr().err == ""
