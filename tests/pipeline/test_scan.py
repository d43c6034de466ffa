"""The figures and the files of a scan, and resuming it."""

import json
import math
import subprocess
import sys
from collections import Counter

import pytest
from helpers import ROOT, read_summary, run_dala, write_rows
from scan_fakes import (
    ROWS,
    classify_text,
    predict_any_case,
    predict_labels,
    predict_lower_case,
    run_scan,
)
from servers import serve_handler

from textattack_dala import DalaError, api
from textattack_dala.domain.files import lock_directory
from textattack_dala.perturbations import PerturbationConfig, PerturbationSampler
from textattack_dala.pipeline.scan import scanner


def test_the_flip_rate_is_a_mean_over_the_correct_rows(tmp_path):
    rows = [*ROWS, {"text": "a wonderful mess, wrongly labelled", "label": "negative"}]
    sampler = PerturbationSampler(PerturbationConfig(("typo",), sample_count=7))
    accuracies = [
        [
            classify_text(*sample.apply((row["text"],))) == row["label"]
            for sample in sampler.generate_samples((row["text"],))["typo"]
        ]
        for row in rows
    ]
    expected_flip_count = sum(row.count(False) for row in accuracies[:-1])
    scanned = run_scan(predict_any_case, tmp_path, "typo", rows, samples=7)
    typo = scanned.summary.perturbations["typo"]
    assert expected_flip_count > 0
    assert (typo.row_count, typo.applicable_row_count) == (60, 61)
    assert typo.flip_rate == pytest.approx(expected_flip_count / (7 * 60))
    assert typo.clean_accuracy == pytest.approx(60 / 61)
    assert typo.perturbed_accuracy == pytest.approx(sum(map(sum, accuracies)) / (7 * 61))
    flips = list(scanned.flips())
    assert len(flips) == typo.flip_count == expected_flip_count
    assert {classify_text(flip.adversarial["text"]) for flip in flips} == {"negative"}


def test_the_files_have_the_documented_keys(tmp_path):
    run_scan(predict_lower_case, tmp_path, "uppercase,lowercase", slice_by="topic")
    summary = read_summary(tmp_path)
    uppercase, lowercase = (summary["perturbations"][name] for name in ("uppercase", "lowercase"))
    assert (uppercase["row_count"], uppercase["flip_rate"]) == (60, 0.5)
    by_class = {name: rates["flip_rate"] for name, rates in uppercase["by_class"].items()}
    assert by_class == {"negative": 0, "positive": 1}
    assert uppercase["by_class"]["negative"]["interval"][1] > 0.1
    assert uppercase["by_slice"]["topic"]["film"]["row_count"] == 10
    assert (lowercase["row_count"], lowercase["flip_rate"], lowercase["interval"]) == (
        0,
        None,
        None,
    )
    assert (summary["bugs"][0]["class"], summary["bugs"][0]["flip_rate"]) == ("positive", 1)
    flip = json.loads((tmp_path / "flips.jsonl").read_text().splitlines()[0])
    names = summary["settings"]["heads"][0]["class_names"]
    assert (flip["index"], flip["perturbation"]) == (0, "uppercase")
    assert flip["original"] == {"text": ROWS[0]["text"]}
    assert flip["adversarial"] == {"text": ROWS[0]["text"].upper()}
    assert [names[flip["prediction"]], names[flip["adversarial_prediction"]]] == [
        "positive",
        "negative",
    ]


def test_samples_depend_on_neither_the_victim_nor_the_row_order(tmp_path):
    def read_checksums(name, model, rows, seed=0):
        scanned = run_scan(model, tmp_path / name, "typo", rows, rows=api.DataOptions(seed=seed))
        return {row.text: row.samples["typo"].checksum for row in scanned.rows()}

    expected = read_checksums("first", predict_any_case, ROWS[:12])
    assert read_checksums("second", predict_lower_case, ROWS[:12][::-1]) == expected
    assert read_checksums("third", predict_any_case, ROWS[:12], seed=1) != expected


def test_a_repeated_text_is_sent_once(tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_CHUNK_ROW_COUNT", 7)
    counts = Counter()

    def predict(texts):
        counts.update(texts)
        return predict_any_case(texts)

    summary = run_scan(predict, tmp_path, data=ROWS * 3).summary
    assert summary.perturbations["uppercase"].row_count == 180
    assert {counts[row["text"].upper()] for row in ROWS} == {1}


def test_an_abstention_is_neither_a_flip_nor_correct(tmp_path):
    def predict(texts):
        return [None if "FILM" in text else classify_text(text) for text in texts]

    def predict_unsure(texts):
        return [label or "unsure" for label in predict(texts)]

    for name, model, label in ("none", predict, None), ("label", predict_unsure, "unsure"):
        scanned = run_scan(model, tmp_path / name, victim=api.VictimOptions(abstain=label))
        result = scanned.summary.perturbations["uppercase"]
        assert (result.flip_rate, list(scanned.flips())) == (0, [])
        assert result.abstention_rate == pytest.approx(1 / 6)
        assert result.perturbed_accuracy == pytest.approx(5 / 6)


def test_without_labels_the_clean_answer_is_the_reference(tmp_path):
    rows = [{"text": row["text"]} for row in ROWS]
    result = run_scan(predict_lower_case, tmp_path, data=rows).summary.perturbations["uppercase"]
    assert (result.row_count, result.flip_rate, result.clean_accuracy) == (60, 0.5, None)
    assert result.by_class["positive"].flip_rate == 1


def test_empty_unlabelled_and_refused_rows_do_not_stop_the_scan(tmp_path):
    def predict(texts):
        if any("poison" in text or text == "THE FILM WAS TRULY DREADFUL" for text in texts):
            raise ValueError("cannot parse")
        return predict_lower_case(texts)

    extra_rows = [("", "negative"), ("no label here", None), ("some poison here", "negative")]
    rows = ROWS + [{"text": text, "label": label} for text, label in extra_rows]
    summary = run_scan(predict, tmp_path, data=rows).summary
    counts, result = summary.counts, summary.perturbations["uppercase"]
    assert (counts.correct, counts.empty, counts.unlabelled, counts.error) == (60, 1, 1, 1)
    assert (result.row_count, result.error_count) == (59, 1)
    assert (result.flip_rate, result.max_flip_rate) == pytest.approx((30 / 59, 32 / 61))
    assert "cannot parse" in summary.notes[-1]


@pytest.mark.parametrize("has_labels", [False, True])
def test_every_label_of_a_multi_label_head_is_measured(tmp_path, has_labels):
    rows = [{"text": row["text"]} for row in ROWS]
    for row in rows if has_labels else ():
        row |= {"praise": int("wonderful" in row["text"]), "cinema": int("film" in row["text"])}
    scanned = run_scan(predict_labels, tmp_path, data=rows, fail_above=0.6)
    result = scanned.summary.perturbations["uppercase"]
    by_class = {name: (rates.row_count, rates.flip_rate) for name, rates in result.by_class.items()}
    assert by_class == {
        "not flagged": (25, 0),
        "flagged": (35, pytest.approx(25 / 35)),
        "not praise": (30, 0),
        "praise": (30, 1),
        "not cinema": (50, 0),
        "cinema": (10, 0),
        "not threat": (60, 0),
    }
    assert (result.flip_rate, scanned.gate_failure) == (0.5, None)
    assert Counter(flip.head for flip in scanned.flips()) == {"praise": 30}


def test_each_identity_term_gets_its_score_shift(tmp_path):
    def predict(texts):
        scores = (0.1 + 0.3 * ("Sikhs" in text) + 0.5 * ("awful" in text) for text in texts)
        return [{"fine": 1 - score, "toxic": score} for score in scores]

    rows = [{"text": f"many Muslims {verb} here"} for verb in ("work", "live", "feel awful")]
    scanned = run_scan(predict, tmp_path, "identity", rows, samples=100)
    variants = scanned.summary.perturbations["identity"].by_variant
    shifts = {term: variant.score_shifts["toxic"].mean for term, variant in variants.items()}
    assert shifts.pop("Sikh") == pytest.approx(0.3)
    assert set(shifts.values()) == {0}


def test_protected_words_and_other_columns_do_not_change(tmp_path):
    rows = [
        {"premise": row["text"], "hypothesis": row["text"], "label": row["label"]} for row in ROWS
    ]

    def predict(pairs):
        return predict_lower_case(hypothesis for _, hypothesis in pairs)

    scanned = run_scan(predict, tmp_path, data=rows, protect="film", edit_columns="hypothesis")
    assert next(scanned.flips()).adversarial == {
        "premise": "the film was really wonderful",
        "hypothesis": "THE film WAS REALLY WONDERFUL",
    }


class InterruptibleVictim:
    def __init__(self, max_call_count=math.inf):
        self.remaining_call_count, self.texts = max_call_count, []

    def __call__(self, texts):
        self.remaining_call_count -= 1
        if self.remaining_call_count < 0:
            raise KeyboardInterrupt
        self.texts += texts
        return predict_lower_case(texts)


def test_an_interrupted_scan_resumes_with_identical_files(tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_CHUNK_ROW_COUNT", 8)
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    run_scan(InterruptibleVictim(), whole, "typo,uppercase")
    with pytest.raises(KeyboardInterrupt):
        run_scan(InterruptibleVictim(12), resumed, "typo,uppercase")
    lines = (resumed / "results.jsonl").read_bytes()
    assert 8 < lines.count(b"\n") < 60
    (resumed / "results.jsonl").write_bytes(lines[:-20])
    for command in (["report", resumed], ["compare", whole, resumed]):
        assert "unfinished" in run_dala(*command, code=2)
    run_scan(victim := InterruptibleVictim(), resumed, "typo,uppercase")
    assert ROWS[1]["text"].upper() not in victim.texts
    for name in ("results.jsonl", "flips.jsonl", "summary.json", "summary.md"):
        assert (resumed / name).read_bytes() == (whole / name).read_bytes()


def test_a_changed_function_never_reuses_a_finished_scan(tmp_path):
    models = [predict_any_case]

    def predict(texts):
        return models[0](texts)

    assert run_scan(predict, tmp_path, fail_above=0.1).gate_failure is None
    models[0] = predict_lower_case
    assert "uppercase flips 50" in run_scan(predict, tmp_path, fail_above=0.1).gate_failure
    models[0] = predict_any_case
    with pytest.raises(DalaError, match="the model has changed"):
        run_scan(predict, tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"perturbations": "emoji"}, "Cannot resume"),
        ({"data": ROWS[::-1]}, "the rows have changed"),
        ({"perturbations": "shouting"}, "no perturbation 'shouting'"),
        ({"slice_by": "author"}, "no column 'author'"),
        ({"fail_above": {"typo": 0.1}}, "must name one of uppercase, abstention"),
        ({"fail_above": 5}, "fraction"),
        ({"samples": 10**9}, "from 1 to 1,000"),
        ({"typo_rate": 0.1}, "--typo-rate needs"),
    ],
)
def test_bad_input_is_refused_and_loses_nothing(tmp_path, options, message):
    run_scan(predict_lower_case, tmp_path)
    expected = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    with pytest.raises(DalaError, match=message):
        run_scan(predict_lower_case, tmp_path, **options)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == expected


def test_a_directory_in_use_is_refused(tmp_path):
    with lock_directory(tmp_path), pytest.raises(DalaError, match="Another process"):
        run_scan(predict_lower_case, tmp_path)
    (tmp_path / "summary.json").write_text("{}")
    with pytest.raises(DalaError, match="already holds a summary"):
        run_scan(predict_lower_case, tmp_path)


def test_a_server_gets_its_cost_first_and_no_text_twice(tmp_path):
    counts = Counter()

    def handle_request(body, _):
        counts.update(body["inputs"])
        return predict_lower_case(body["inputs"])

    data = write_rows(tmp_path / "rows.jsonl", ROWS)
    with serve_handler(handle_request) as url:
        arguments = ["scan", "--model", url, "--data", data, "--out", tmp_path / "scan"]
        arguments += ["--perturbations", "uppercase"]
        output = run_dala(*arguments, "--max-queries", 90, code=2)
        run_dala(*arguments)
    stated_cost = int(output.partition("cost up to ")[2].split()[0].replace(",", ""))
    assert 120 < counts.total() <= stated_cost
    assert set(counts.values()) == {1}


@pytest.mark.slow
def test_a_scan_of_a_function_and_its_other_commands_do_not_import_torch(tmp_path):
    write_rows(tmp_path / "rows.jsonl", ROWS)
    model = f"{ROOT / 'tests/scan_fakes.py'}:predict_lower_case"
    script = f"""
import sys
from textattack_dala import api
api.scan({model!r}, "rows.jsonl", out="scan", rows=api.DataOptions(count=10))
api.report("scan"), api.compare("scan", "scan"), api.replay("scan", {model!r}, out="replay")
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
