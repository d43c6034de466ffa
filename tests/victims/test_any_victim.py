import json

import pytest
import torch
import transformers
from fakes import compute_spam_margin, generate_messages, predict_spam_label
from helpers import (
    load_demo_reviews,
    read_results,
    read_summary,
    run_dala,
    save_tiny_model,
    write_rows,
)

from textattack_dala import api
from textattack_dala.kit import Kit

pytestmark = pytest.mark.slow
FAST_OPTIONS = ["--no-judge", "--edits", "typo", "--query-budget", 40]


def read_adversarial_texts(run):
    successes = [row for row in read_results(run) if row["adversarial"]]
    assert successes
    return [(row["adversarial"]["sentence"], row["label"]) for row in successes]


@pytest.mark.parametrize(
    "head",
    [
        {"id2label": {0: "rude", 1: "toxic"}, "problem_type": "multi_label_classification"},
        {"id2label": {0: "toxic"}},
        {"id2label": {0: "toxic"}, "problem_type": "regression"},
        {"id2label": {0: "calm", 1: "toxic", 2: "odd"}},
    ],
)
def test_one_label_against_a_threshold_agrees_with_the_pipeline(tmp_path, head):
    model = save_tiny_model(tmp_path / "model", "bert", **head)
    pipeline = transformers.pipeline("text-classification", str(model), top_k=None)

    def score_text(text):
        return next(
            prediction["score"]
            for prediction in pipeline([text])[0]
            if prediction["label"] == "toxic"
        )

    scores = {row["sentence"]: score_text(row["sentence"]) for row in load_demo_reviews()[:6]}
    threshold = float(torch.tensor([*scores.values()]).quantile(0.5))
    rows = [
        {"sentence": text, "toxic": int(probability > threshold)}
        for text, probability in scores.items()
    ]
    command = ["attack", "--model", model, "--data", write_rows(tmp_path / "rows.jsonl", rows)]
    command += ["--out", tmp_path / "run", *FAST_OPTIONS]
    if len(head["id2label"]) < 3:
        assert "toxic" in run_dala(*command, code=2)
    run_dala(*command, "--positive", "toxic", f"--threshold={threshold}")
    assert read_summary(tmp_path / "run")["clean_accuracy"] == 1
    assert all(
        (score_text(text) > threshold) != label
        for text, label in read_adversarial_texts(tmp_path / "run")
    )


def test_a_prompted_model_is_fooled_when_it_generates(eight_rows, tmp_path):
    name, prompt = "google/flan-t5-small", "Is this review positive or negative? {text}"
    victim = ["--model", name, "--prompt", prompt, "--label-names", "negative,positive"]
    run_dala("attack", *victim, "--data", eight_rows, "-n", 3, "--out", tmp_path, *FAST_OPTIONS)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    for text, label in read_adversarial_texts(tmp_path):
        inputs = tokenizer(prompt.format(text=text), return_tensors="pt")
        reply = tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True)
        assert reply == ["positive", "negative"][label]


@pytest.mark.textattack
def test_a_default_fit_skips_the_paper_adapter_until_it_is_requested(tiny, tmp_path):
    fit = [*tiny.fit_arguments[:-2], "--out", tmp_path / "kit"]
    run_dala(*fit)
    before = Kit.from_directory(tmp_path / "kit")
    assert "paper" not in before.parts
    inputs = ["--model", tiny.model, "--data", tiny.data, "--kit", tmp_path / "kit", "-n", 2]
    attacks = ["--attacks", "standard,paper,deepwordbug", "--target", "LABEL_0"]
    output = run_dala("benchmark", *inputs, *attacks, *FAST_OPTIONS, "--out", tmp_path / "all")
    assert "Skipping `paper`" in output
    assert "--loss both" in output
    assert read_summary(tmp_path / "all/standard")["settings"]["edits"] == ["typo"]
    assert [row["label"] for row in read_results(tmp_path / "all/deepwordbug")] == [1, 1]
    run_dala(*fit, "--loss", "both", "--steps", 2)
    after = Kit.from_directory(tmp_path / "kit")
    assert "paper" in after.parts
    assert after.parts["aligned"]["lora_B"].equal(before.parts["aligned"]["lora_B"])
    assert "already holds" in run_dala(*fit)


@pytest.mark.parametrize("has_scores", [True, False])
def test_the_cached_kit_of_a_function_is_reused(tiny, has_scores):
    def predict_spam(texts):
        return [
            {"ham": 0, "spam": compute_spam_margin(text)}
            if has_scores
            else predict_spam_label(text)
            for text in texts
        ]

    settings = api.FitSettings(masked_lm=str(tiny.masked_lm), effort=0.005)
    kit = api.fit(predict_spam, generate_messages(40), settings=settings)
    assert kit.has_detector("msp") == has_scores
    run = api.attack(
        predict_spam, text="your prize", edits=["typo"], grading=api.Grading(no_judge=True)
    )
    assert run.summary.valid_asr == 1
    assert "no kit" not in json.dumps(run.summary.notes)
    assert run.summary.settings.finding_detectors == ["msp"] * has_scores


def test_attack_with_train_fits_a_kit_only_once(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("textattack_dala.training.fit.EXPLORED_WORDS", 100)
    monkeypatch.setattr("textattack_dala.training.distil.get_penn_tags", lambda word: "f" in word)
    command = [*tiny.build_attack_arguments(tmp_path), "-n", 1, "--train", tiny.data]
    assert "no kit" not in run_dala(*command)
    assert "already holds this kit" in run_dala(*command)
