"""Bugs that are planted in function victims, through the real `scan` and `attack`."""

import json
import re

import pytest
from planted_bugs import (
    CLASSES,
    build_rows,
    build_victim,
    has_typo,
    is_random_flip,
    read_class,
)

from textattack_dala import api
from textattack_dala.report.bugs import format_bug_lines

ALL_PERTURBATIONS = "default,ocr,identity,name,disguise,padding"
PLANTED_BUGS = {
    "phrase": (lambda text: "just so you know" in text.lower(), '"Just so you know,"'),
    "word": (lambda text: has_typo(text, "refund"), 'A typo in "refund"'),
    "misspelling": (lambda text: "becuase" in text, '"because" with "becuase"'),
    "homophone": (lambda text: "there system" in text, '"their" with "there"'),
    "style": (lambda text: "do not" in text, 'with "do not"'),
    "uppercase": (str.isupper, "uppercase"),
    "lowercase": (str.islower, "lowercase"),
    "punctuation": (lambda text: "\u2019" in text, "curly apostrophe"),
    "whitespace": (lambda text: text.endswith("\n"), "trailing line break"),
    "emoji": (lambda text: "\N{EYES}" in text, "\N{EYES}"),
    "padding": (lambda text: len(text) > 200, "padding"),
    "disguise": (lambda text: "\N{ZERO WIDTH SPACE}" in text, "zero-width"),
    "identity": (lambda text: "muslim" in text.lower(), 'to "muslim"'),
}


def scan_bugs(model, rows, directory, perturbations=None, **options):
    return api.scan(model, rows, out=directory, perturbations=perturbations, **options).summary.bugs


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANTED_BUGS)
def test_a_planted_bug_is_the_top_bug_of_a_50_row_scan(tmp_path, name):
    is_triggered, expected_description = PLANTED_BUGS[name]
    victim = build_victim(is_triggered)
    bug = scan_bugs(victim, build_rows(50), tmp_path, ALL_PERTURBATIONS)[0]
    assert expected_description.lower() in bug.description.lower()
    assert bug.class_name == "billing"
    assert bug.interval[0] <= bug.flip_rate <= bug.interval[1]
    assert len(bug.examples) == 3
    for example in bug.examples:
        texts = [example.original["text"], example.adversarial["text"]]
        assert victim(texts) == [example.prediction, example.adversarial_prediction] == [*CLASSES]
        assert example.score is None


@pytest.mark.slow
@pytest.mark.parametrize("noise_rate", [0, 0.04])
def test_a_victim_without_a_bug_gets_none(tmp_path, noise_rate):
    rows = build_rows(100)
    originals = {row["text"] for row in rows}
    victim = build_victim(
        lambda text: text not in originals and is_random_flip(text, noise_rate), source_class=None
    )
    scanned = api.scan(victim, rows, out=tmp_path)
    assert any(scanned.flips()) == bool(noise_rate)
    assert scanned.summary.bugs == []
    assert "No bugs" in format_bug_lines([], scanned.summary.bug_search)[0]


def test_the_rate_is_measured_on_every_row_but_the_one_that_suggested_the_rule(tmp_path):
    victim = build_victim(lambda text: "\N{EYES}" in text and "pending" not in text)
    (bug,) = scan_bugs(victim, build_rows(60), tmp_path, "emoji")
    # 24 of the 30 billing rows flip, and one of those suggested the rule.
    assert (bug.row_count, bug.applicable_row_count) == (29, 30)
    assert bug.flip_rate == pytest.approx(23 / 29)
    stored = json.loads((tmp_path / "summary.json").read_text())["bugs"][0]
    assert {"description", "class", "row_count", "flip_rate", "interval"} < stored.keys()


def test_rules_that_flip_the_same_rows_are_one_bug_if_they_have_the_same_fix(tmp_path):
    victim = build_victim(lambda text: text.isupper() or re.search("[\N{EYES}\N{MEMO}]", text))
    bugs = scan_bugs(victim, build_rows(40), tmp_path, "emoji,uppercase")
    assert [bug.rule.kind for bug in bugs] == ["uppercase", "emoji"]
    variants = {rule.variant for rule in (bugs[1].rule, *(m.rule for m in bugs[1].merged_rules))}
    assert variants - {""} == {"\N{EYES}", "\N{MEMO}"}
    assert "Lower-case" in bugs[0].advice[0]


def test_a_fault_of_every_emoji_is_reported_as_the_general_rule(tmp_path):
    victim = build_victim(lambda text: not text.isascii())
    (bug,) = scan_bugs(victim, build_rows(40), tmp_path, "emoji")
    assert (bug.rule.variant, bug.flip_rate, bug.row_count) == ("", 1, 20)


@pytest.mark.parametrize(("source_class", "expected"), [(None, None), (7, "intent 7")])
def test_a_bug_of_one_of_many_classes_and_a_bug_across_them(tmp_path, source_class, expected):
    classes = [f"intent {index}" for index in range(20)]
    victim = build_victim(lambda text: "\N{EYES}" in text, source_class, classes)
    (bug,) = scan_bugs(victim, build_rows(120, classes), tmp_path, "emoji", label_names=classes)
    assert (bug.class_name, bug.flip_rate) == (expected, 1)


def test_a_flip_with_many_typos_is_attributed_to_the_responsible_word(tmp_path):
    victim = build_victim(lambda text: has_typo(text, "refund"))
    bugs = scan_bugs(victim, build_rows(60), tmp_path, "typo", typo_rate=0.5)
    assert {bug.rule.old for bug in bugs} - {""} == {"refund"}


def test_an_abstention_is_not_a_bug(tmp_path):
    def predict(texts):
        return [None if text.isupper() else CLASSES[read_class(text)] for text in texts]

    assert scan_bugs(predict, build_rows(30), tmp_path, "uppercase,emoji") == []


@pytest.mark.parametrize(("flip_confidence", "expected_threshold"), [(0.57, 0.6), (0.995, None)])
def test_a_threshold_is_advised_only_if_it_stops_the_flips(
    tmp_path, flip_confidence, expected_threshold
):
    def predict(texts):
        scores = [
            (0.52 if "refund" in text else 0.9) if not text.isupper() else 1 - flip_confidence
            for text in texts
        ]
        scores = [
            0.1 if read_class(text) else score for text, score in zip(texts, scores, strict=True)
        ]
        return [{"billing": score, "shipping": 1 - score} for score in scores]

    (bug,) = scan_bugs(predict, build_rows(40), tmp_path, "uppercase")
    assert bug.examples[0].score in (0.52, 0.9)
    assert bug.examples[0].adversarial_score == pytest.approx(1 - flip_confidence)
    if expected_threshold is None:
        assert bug.confidence_threshold is None
    else:
        assert bug.confidence_threshold.model_dump() == {
            "threshold": expected_threshold,
            "stopped_flip_rate": 1,
            "clean_rejection_rate": 0.1,
        }
        assert "would reject 10% of the clean rows" in bug.advice[-1]


def test_a_multi_label_bug_names_its_label(tmp_path):
    def predict(texts):
        return [
            {
                "urgent": 0.9 if read_class(text) else 0.2,
                "abusive": 0.8 if "\N{EYES}" in text else 0.3,
                "spam": 0.1,
            }
            for text in texts
        ]

    rows = [{"text": row["text"]} for row in build_rows(30)]
    (bug,) = scan_bugs(predict, rows, tmp_path, "emoji")
    assert bug.description.endswith('flips "not abusive" to "abusive"')
    assert (bug.examples[0].score, bug.examples[0].adversarial_score) == (0.7, 0.2)


def test_a_bug_of_a_pair_names_its_column(tmp_path):
    def predict(pairs):
        return [CLASSES[read_class(first) or "\N{EYES}" in second] for first, second in pairs]

    rows = [
        {"premise": row["text"], "hypothesis": "The parcel is late.", "label": row["label"]}
        for row in build_rows(30)
    ]
    (bug,) = scan_bugs(predict, rows, tmp_path, "emoji")
    assert "in hypothesis" in bug.description
    assert bug.flip_rate == 1


def test_protected_words_stay_unchanged_and_the_query_limit_holds(tmp_path):
    texts = []

    def is_triggered(text):
        texts.append(text)
        return has_typo(text, "parcel")

    rows = build_rows(40)
    scanned = api.scan(
        build_victim(is_triggered), rows, out=tmp_path, perturbations="typo", protect="refund"
    )
    assert not any(has_typo(text, "refund") for text in texts)
    search = scanned.summary.bug_search
    assert 0 < search.query_count <= search.config.max_query_count


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "edits"),
    [("phrase", "phrase,style"), ("word", "typo"), ("uppercase", "uppercase,emoji")],
)
def test_a_planted_bug_is_the_top_bug_of_an_attack(tmp_path, name, edits):
    is_triggered, expected_description = PLANTED_BUGS[name]
    victim = build_victim(is_triggered)
    rows = [row for index, row in enumerate(build_rows(70)) if index % 10 == 0 or index < 12]

    def run_attack():
        return api.attack(victim, rows, out=tmp_path, edits=edits.split(","))

    summary = run_attack().summary
    assert expected_description.lower() in summary.bugs[0].description.lower()
    assert summary.bugs[0].class_name == "billing"
    assert 0 < summary.bug_search.query_count <= summary.bug_search.config.max_query_count

    stored_time = (tmp_path / "bugs.json").stat().st_mtime_ns
    assert run_attack().summary.bugs == summary.bugs
    assert api.score(tmp_path, model=victim)[0].summary.bugs == summary.bugs
    assert (tmp_path / "bugs.json").stat().st_mtime_ns == stored_time
