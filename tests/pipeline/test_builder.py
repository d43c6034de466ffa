"""`build_pipeline` resolves a configuration once, and modifies neither it nor its victim."""

import re
from dataclasses import FrozenInstanceError, replace

import pytest
import torch
import transformers
from fakes import SPAM_WORDS, BagOfWords, Swaps, build_confidence_detector, generate_messages
from helpers import ROOT, SMALL_CONFIG

from textattack_dala import api
from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.classifier import Classifier
from textattack_dala.kit import Kit
from textattack_dala.kit.kit import build_detector_parts
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.pipeline.sources import TableSource
from textattack_dala.search.settings import PRESETS
from textattack_dala.training.hardening.kinds import select_training_kinds
from textattack_dala.victims import TransformersVictim

MODEL, KIT = ROOT / "tests/format_1/victim", ROOT / "tests/format_2/kit_2"
NO_JUDGE = api.Grading(no_judge=True, trust_labels=True)
TEXT = ("A warm and funny film.",)


def load_tiny_victim(score_only=False):
    return TransformersVictim(Classifier.from_pretrained(str(MODEL)), score_only)


def build_spam_config(label_names=("ham", "spam"), **fields):
    victim = BagOfWords(SPAM_WORDS, label_names=label_names)
    data = TableSource(generate_messages(8), api.DataOptions())
    return PipelineConfig(model=victim, data=data, grading=NO_JUDGE, **fields)


@torch.no_grad()
def compute_hidden_states(classifier):
    """The oracle: [tokens, hidden], from plain transformers."""
    inputs = classifier.tokenizer(*TEXT, return_tensors="pt", return_token_type_ids=False)
    return classifier.model.base_model(**inputs).last_hidden_state[0]


@pytest.mark.parametrize("is_cached", [False, True])
def test_the_pooling_of_a_kit_does_not_modify_the_victim(tmp_path, is_cached):
    """The head of this model reads the mean, and its kit was fitted on the first token."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    sizes = {"vocab_size": len(tokenizer), "pad_token_id": 0, **SMALL_CONFIG}
    torch.manual_seed(0)
    model = transformers.ModernBertForSequenceClassification(
        transformers.ModernBertConfig(classifier_pooling="mean", **sizes)
    )
    victim = TransformersVictim(Classifier(model, tokenizer))
    parts = build_detector_parts([build_confidence_detector(1.0)])
    kit = Kit.create_empty_kit(victim).copy_with_parts(parts, is_mean_pooled=False)
    kit.save_to_directory(tmp_path)
    if is_cached:
        victim.cache_readings([TEXT])
    states = compute_hidden_states(victim.classifier)
    adapted_victim = build_pipeline(PipelineConfig(model=victim, kit=tmp_path)).context.victim
    for reader, expected in ((adapted_victim, states[0]), (victim, states.mean(dim=0))):
        torch.testing.assert_close(reader.read([TEXT]).features[0], expected, atol=1e-4, rtol=0)
    assert not torch.allclose(states.mean(dim=0), states[0], atol=1e-3)


def test_score_only_without_a_kit_does_not_modify_the_victim():
    victim = load_tiny_victim(score_only=True)

    def attack_text(kit):
        options = {"edits": ["typo"], "adapter": False, "query_budget": 2, "grading": NO_JUDGE}
        return api.attack(victim, text=TEXT, kit=kit, **options).summary.settings

    assert attack_text(None).detectors_left_out["md"] == "the victim gives no hidden states"
    assert "features" in victim.capabilities
    assert "md" in attack_text(KIT).detectors


def test_the_configuration_is_frozen_and_each_stage_is_resolved_once():
    config = build_spam_config(edits=["typo"], target="ham", edit_columns=["text"])
    snapshot, pipeline = replace(config), build_pipeline(config)
    settings = pipeline.attack.settings
    assert (settings.edits, settings.target, settings.columns) == (("typo",), 0, (0,))
    assert pipeline.grader.target == 0
    assert pipeline.grader.validity.certificates is pipeline.attack.tools.certificates
    assert pipeline.attack.settings is settings
    assert pipeline.config == snapshot
    with pytest.raises(FrozenInstanceError):
        config.preset = "evade"
    with pytest.raises(FrozenInstanceError):
        pipeline.attack = None


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"preset": "fast"}, "fast"), ({"query_budget": 0}, "query_budget"), ({"aim_at": 1}, "aim")],
)
def test_invalid_search_options_are_rejected_before_the_model_is_opened(fields, message):
    with pytest.raises(DalaError, match=message):
        PipelineConfig(model=None, **fields)


@pytest.mark.parametrize(("target", "expected"), [(1, 1), ("spam", 1), ("ham", 0), (None, None)])
def test_a_target_is_a_class_index_or_a_name(target, expected):
    assert build_pipeline(build_spam_config(target=target)).target_class == expected


def test_benchmark_presets_share_the_budget_but_not_the_edits_or_the_aim():
    victim = load_tiny_victim()
    config = PipelineConfig(
        model=victim, kit=KIT, edits=["typo"], aim=["md"], query_budget=9, grading=NO_JUDGE
    )
    pipeline = build_pipeline(config)
    settings = [pipeline.build_preset_attack(name, adapter=False).settings for name in PRESETS]
    assert {item.name: (item.edits, item.aim, item.query_budget) for item in settings} == {
        "standard": (("typo",), ("md",), 9),
        "evade": (("word",), ("md",), 9),
        "paper": (("word",), (), 9),
    }


@pytest.mark.parametrize(("edits", "is_excluded"), [(None, True), (["typo"], False)])
def test_a_kind_that_changes_the_label_is_excluded_unless_it_is_named(edits, is_excluded):
    config = build_spam_config(("unacceptable", "acceptable"), edits=edits)
    selection = build_pipeline(config).edit_selection
    assert ("typo" in selection.excluded_kinds) is is_excluded
    assert ("typo" in selection.names) is not is_excluded


def test_harden_trains_on_a_custom_kind_only_if_it_has_a_certificate():
    class CertifiedSwaps(Swaps):
        name = "certified"

        def certifies(self, text, edit):
            return True

    config = build_spam_config(edits=["synonym", "phrase", Swaps(), CertifiedSwaps()])
    selection = build_pipeline(config).edit_selection
    assert select_training_kinds(selection) == ("phrase", "certified")


def test_a_kit_with_an_unknown_edit_tag_is_rejected_unless_the_adapter_is_off():
    kit = Kit.from_directory(KIT)
    kit = kit.copy_with_parts({}, edit_tags=[*kit.manifest.edit_tags, "typo: unknown"])
    config = PipelineConfig(model=load_tiny_victim(), kit=kit, grading=NO_JUDGE)
    assert build_pipeline(replace(config, adapter=False)).attack.settings.adapter is None
    with pytest.raises(DalaError, match="typo: unknown"):
        _ = build_pipeline(config).attack


def test_only_the_builder_assembles_a_pipeline():
    constructors = {"Grader", "Pipeline", "VictimContext", "resolve_search_settings"}
    callers = set()
    for path in (ROOT / "textattack_dala").rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        callers |= {
            (name, path.name)
            for name in constructors
            if re.search(rf"(?<!def )(?<!class )\b{name}\(", source)
        }
    assert callers == {(name, "builder.py") for name in constructors}
