import json

import pytest
import torch
from helpers import (
    FAMILIES,
    ROBERTA,
    VICTIM,
    assert_successes_flip,
    load_demo_reviews,
    load_victim,
    read_results,
    read_summary,
    run_dala,
    save_tiny_model,
    save_tiny_victim,
    write_rows,
)
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from textattack_dala import api
from textattack_dala.domain.defaults import DEFAULT_GUARD
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Span
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.gradients import GradientEstimator, GradientRequest
from textattack_dala.inference.layers import fuse_layers
from textattack_dala.inference.lora import peft
from textattack_dala.inference.masked_lm import select_masked_lm
from textattack_dala.inference.peft_classifier import merge_injected_adapters
from textattack_dala.inference.word_vectors import compute_word_vectors
from textattack_dala.kit import SHIPPED_KIT, Kit
from textattack_dala.validity.label_judge import load_label_judge
from textattack_dala.victims.abstention import AbstainingVictim
from textattack_dala.victims.factory import open_victim
from textattack_dala.victims.options import VictimOptions

pytestmark = pytest.mark.slow
TEXTS = [(row["sentence"],) for row in load_demo_reviews()[:6]]


@pytest.mark.parametrize(
    "family", ["cased", "roberta", "xlm-roberta", "deberta", "gpt2", "bart", "xlnet"]
)
def test_each_family_is_fitted_and_attacked(tmp_path, family):
    has_matching_masked_lm = family in ("cased", "roberta", "xlm-roberta")
    # transformers 5 omits two default labels from config.json, and BART then loads with three.
    class_count = 3 if family == "bart" else 2
    masked_lm = family if has_matching_masked_lm else "bert"
    files = save_tiny_victim(tmp_path, family, masked_lm=masked_lm, class_count=class_count)
    run_dala(*files.fit_arguments)
    run_dala(*files.build_attack_arguments(tmp_path / "run"), "-n", 8)
    assert read_summary(tmp_path / "run")["counts"]["error"] == 0
    assert_successes_flip(files.model, tmp_path / "run")


def test_berts_features_are_its_first_state_before_the_pooler(tmp_path):
    victim = Classifier.from_pretrained(str(save_tiny_model(tmp_path, "bert")))
    for text, features in zip(TEXTS, victim.classify_texts(TEXTS).features, strict=True):
        states = victim.model.base_model(**victim.tokenizer(*text, return_tensors="pt"))[0][0]
        assert torch.allclose(features, states[0], atol=1e-3)


def test_a_format_1_kit_keeps_first_token_features(tmp_path):
    files = save_tiny_victim(tmp_path, "modernbert")
    run_dala(*files.fit_arguments, "--out", tmp_path, "--loss", "paper")
    mean = load_victim(str(files.model), tmp_path)[0].read(TEXTS).features
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest.pop("is_mean_pooled")
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format": 1}))
    assert not load_victim(str(files.model), tmp_path)[0].read(TEXTS).features.allclose(mean)


def test_the_low_precision_copy_agrees_with_the_victim_in_any_batch(victim):
    low_precision_model = victim.classifier.low_precision_model
    assert torch.allclose(
        low_precision_model.compute_logits(TEXTS),
        victim.classifier.compute_logits(TEXTS),
        atol=0.15,
    )
    assert torch.allclose(
        low_precision_model.compute_logits(TEXTS),
        torch.cat([low_precision_model.compute_logits([t]) for t in TEXTS]),
        atol=1e-4,
    )


@pytest.mark.parametrize("blend", [0, 0.4])
def test_gradients_match_finite_differences(victim, blend):
    classifier, text, words = victim.classifier, ("a rather plain film",), ["great", "awful"]
    gradients = GradientEstimator(
        classifier.packed_model, lambda readings, _: readings.logits[:, 1], blend
    )
    (result,) = gradients([GradientRequest(text, 1, [Span(0, 9, 14)], [0, 0], words)])
    word_vectors = compute_word_vectors(classifier.tokenizer, classifier.embeddings, words)
    vectors = classifier.embeddings(classifier.tokenizer(*text, return_tensors="pt").input_ids)
    mask = classifier.embeddings.weight[classifier.tokenizer.mask_token_id]

    def compute_logit(embeddings):
        embeddings[0, 1:-1] += blend * (mask - embeddings[0, 1:-1])
        return classifier.model(inputs_embeds=embeddings).logits[0, 1].item()

    for slope, word in zip(result.changes, word_vectors, strict=True):
        step = torch.zeros_like(vectors)
        step[0, 3] = word - vectors[0, 3]
        up, down = (compute_logit(vectors + size * step) for size in (0.01, -0.01))
        assert slope.item() == pytest.approx((up - down) / 0.02, rel=0.03, abs=0.01)


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        ("cased", "base-cased"),
        ("roberta", ROBERTA),
        ("xlm-roberta", "xlm-"),
        ("gpt2", "base-uncased"),
    ],
)
def test_the_masked_lm_follows_the_victim(family, expected):
    model_type, vocabulary, _ = FAMILIES[family]
    assert expected in select_masked_lm(
        AutoConfig.for_model(model_type), AutoTokenizer.from_pretrained(vocabulary)
    )


def test_pairs_with_a_target_class_fixed_columns_and_protected_words(tmp_path):
    files = save_tiny_victim(tmp_path, "bert", pairs=True, class_count=3)
    run_dala(*files.fit_arguments)
    labels = [json.loads(line)["label"] for line in files.data.read_text().splitlines()]
    target = sorted(set(labels), key=labels.count)[-2]
    limits = [
        "--target",
        f"label_{target}",
        "--edit-columns",
        "Hypothesis",
        "--protect",
        "film,story",
    ]
    run_dala(*files.build_attack_arguments(tmp_path / "run"), *limits)
    assert_successes_flip(files.model, tmp_path / "run")
    for row in read_results(tmp_path / "run"):
        assert (row["status"] == "skipped") == (row["label"] == target)
        if row["adversarial"]:
            assert row["adversarial_prediction"] == target
            assert row["adversarial"]["premise"] == row["original"]["premise"]
            assert row["adversarial"]["hypothesis"].count("film") >= row["original"][
                "hypothesis"
            ].count("film")


def test_a_peft_classifier_is_merged(tiny, tmp_path):
    base = AutoModelForSequenceClassification.from_pretrained(tiny.masked_lm, num_labels=3)
    config = peft.LoraConfig(
        task_type="SEQ_CLS", init_lora_weights=False, modules_to_save=["pooler"]
    )
    tuned = peft.get_peft_model(base, config).eval()
    tuned.save_pretrained(tmp_path)
    victim = Classifier.from_pretrained(str(tmp_path))
    expected = tuned(**victim.tokenizer(*TEXTS[0], return_tensors="pt")).logits
    assert torch.allclose(victim.compute_logits(TEXTS[:1]), expected, atol=1e-3)
    assert (
        Classifier(merge_injected_adapters(tuned.get_base_model()), victim.tokenizer).fingerprint
        == victim.fingerprint
    )


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ({"num_labels": 1}, "one score"),
        ({"problem_type": "multi_label_classification"}, "multi-label"),
    ],
)
def test_other_heads_need_a_positive_label(tmp_path, head, message):
    with pytest.raises(DalaError, match=message):
        Classifier.from_pretrained(str(save_tiny_model(tmp_path, "bert", **head)))


def test_an_untrained_head_is_refused(tiny):
    with pytest.raises(DalaError, match="not a trained classifier"):
        Classifier.from_pretrained(str(tiny.masked_lm))


def test_remote_code_runs_only_when_trusted(tmp_path):
    directory, marker = save_tiny_model(tmp_path / "custom", "bert"), tmp_path / "ran"
    (directory / "own.py").write_text(
        f"import transformers\nopen({str(marker)!r}, 'w').close()\n"
        "class Config(transformers.BertConfig):\n    model_type = 'own'\n"
        "class Model(transformers.BertForSequenceClassification):\n    config_class = Config\n"
    )
    auto = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    config = json.loads((directory / "config.json").read_text()) | {
        "model_type": "own",
        "auto_map": auto,
    }
    (directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(DalaError, match="--trust-remote-code"):
        Classifier.from_pretrained(str(directory))
    assert not marker.exists()
    assert Classifier.from_pretrained(str(directory), trust_remote_code=True).compute_logits(
        TEXTS
    ).shape == (6, 2)


def test_a_missing_or_foreign_kit_prints_the_fit_command(tmp_path):
    directory = save_tiny_model(tmp_path / "other", "bert", num_labels=7)
    attack = ["attack", "--model", directory, "--text", "fine"]
    assert f"dala fit --model {directory} --train" in run_dala(*attack, "--preset", "paper", code=2)
    output = run_dala(*attack, "--kit", SHIPPED_KIT, code=2)
    assert "other weights" in output
    assert f"dala fit --model {directory} --train" in output


def test_the_shipped_kit_is_small_and_survives_a_round_trip(tmp_path):
    kit = Kit.from_directory(SHIPPED_KIT)
    assert sum(path.stat().st_size for path in SHIPPED_KIT.iterdir()) < 15e6
    kit.save_to_directory(tmp_path)
    assert (Kit.from_directory(tmp_path).digest, Kit.from_directory(tmp_path).manifest) == (
        kit.digest,
        kit.manifest,
    )
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}


def test_permuted_labels_stop_the_run_until_mapped(tmp_path):
    data = write_rows(
        tmp_path / "a.jsonl", [row | {"label": 1 - row["label"]} for row in load_demo_reviews() * 2]
    )
    attack = ["attack", "--model", VICTIM, "--data", data, "--edits", "typo", "--no-judge"]
    attack += ["--query-budget", 1]
    assert "--label-map 0=1,1=0" in run_dala(*attack, "--out", tmp_path / "a", code=2)
    assert "victim is weak" in run_dala(*attack, "--out", tmp_path / "b", "--trust-labels")
    run_dala(*attack, "--out", tmp_path / "c", "--label-map", "0=1,1=0")
    assert read_summary(tmp_path / "c")["clean_accuracy"] > 0.8


def test_a_judge_is_never_the_guard_or_the_victim_and_a_task_needs_names(tiny):
    options = ["--text", "fine", "--preset", "evade", "--task", "Is it good?"]
    assert "--label-names" in run_dala("attack", "--model", tiny.model, *options, code=2)
    attack = ["attack", "--model", VICTIM, "--text", "fine", "--judge"]
    assert "guard" in run_dala(*attack, DEFAULT_GUARD, code=2)
    assert "its own mistakes" in run_dala(*attack, VICTIM, code=2)


@pytest.mark.parametrize("is_single_class", [False, True])
def test_a_label_judge_counts_only_if_it_separates_the_classes(is_single_class):
    rows = [row for row in load_demo_reviews() if row["label"] or not is_single_class][:12]
    grading = api.Grading(judge="google/flan-t5-base", task="Is this review negative or positive?")
    summary = api.attack(VICTIM, rows, edits=["typo"], query_budget=12, grading=grading).summary
    assert summary.valid_nasr is not None
    assert (summary.label_kept_nasr is None) == is_single_class
    assert any("The label is not checked" in note for note in summary.notes) == is_single_class


def test_a_classifier_judges_in_the_victims_order_of_classes(victim, tmp_path):
    model = AutoModelForSequenceClassification.from_pretrained(
        VICTIM, id2label={0: "positive", 1: "negative"}
    )
    model.classifier.weight.data, model.classifier.bias.data = (
        p.data.flip(0) for p in model.classifier.parameters()
    )
    model.save_pretrained(tmp_path)
    victim.classifier.tokenizer.save_pretrained(tmp_path)
    judge = load_label_judge(str(tmp_path), victim, None, ["NEGATIVE", "POSITIVE"], ["sentence"])
    assert judge.predict_labels(TEXTS) == victim.read(TEXTS).predictions


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "google/flan-t5-small"])
def test_fused_layers_compute_what_the_stock_ones_do(name):
    model = AutoModel.from_pretrained(name).eval()
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    ids, before = torch.arange(100, 112)[None], repr(model)
    with torch.no_grad():
        stock = model(ids)[0]
        fuse_layers(model)
        assert repr(model) != before
        torch.testing.assert_close(model(ids)[0], stock, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("problem_type", [None, "multi_label_classification"])
def test_predict_matches_plain_transformers(tmp_path, problem_type):
    path = save_tiny_model(tmp_path, "bert", num_labels=3, problem_type=problem_type)
    model = AutoModelForSequenceClassification.from_pretrained(path)
    tokenizer = AutoTokenizer.from_pretrained(path)
    texts = [*TEXTS, (TEXTS[0][0].upper(),), TEXTS[1]]
    with torch.no_grad():
        logits = torch.cat([model(**tokenizer(*x, return_tensors="pt")).logits for x in texts])
    victim = open_victim(path, VictimOptions(), None, allow_multi_label=True)
    predictions = victim.predict(texts)
    actual = predictions.label_scores if problem_type else predictions.probabilities
    expected = logits.sigmoid() if problem_type else logits.softmax(dim=1)
    assert torch.allclose(torch.from_numpy(actual), expected, atol=1e-4)
    classes = predictions.classes.tolist()
    assert classes == victim.read(texts).predictions
    abstaining = AbstainingVictim(victim, victim.label_names[classes[0]])
    expected_classes = [-1 if index == classes[0] else index for index in classes]
    assert abstaining.predict(texts).classes.tolist() == expected_classes
    assert abstaining.read(texts).predictions == expected_classes
    with pytest.raises(DalaError, match="--abstain is 'unsure'"):
        AbstainingVictim(victim, "unsure")
