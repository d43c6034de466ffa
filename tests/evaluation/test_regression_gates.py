"""`compare` and `replay` pass only on positive evidence. The runs are real attacks on functions."""

import zlib

import pytest
from helpers import read_summary, run_dala

from textattack_dala import DalaError, api

DISHES = ["soup", "salad", "bread", "pasta", "curry", "steak", "pudding", "coffee", "rice", "stew"]
TIMES = ["evening", "morning", "afternoon", "weekend", "winter", "summer"]
ROWS = [
    {"text": f"The {dish} was really {adjective} this {time}.", "label": label}
    for dish in DISHES
    for time in TIMES
    for label, adjective in enumerate(["terrible", "delicious"])
]
GRADING = api.Grading(no_judge=True, label_names=["bad", "good"])
KEYWORDS = {"terrible": 0, "delicious": 1}


def build_scores(text, prediction):
    score = 0.1 + 0.8 * prediction + zlib.crc32(text.encode()) % 100 / 1e4
    return [1 - score, score]


def predict_by_keyword(texts):
    """Any typo in "terrible" flips it."""
    return [build_scores(text, "terrible" not in text) for text in texts]


def predict_constant(texts):
    return [build_scores(text, 0) for text in texts]


def predict_with_false_alarms(texts):
    """Misclassifies a third of the rows of class "good"."""
    is_bad = ("terrible" in text or "evening" in text or "morning" in text for text in texts)
    return [build_scores(text, not bad) for text, bad in zip(texts, is_bad, strict=True)]


def run_attack(name, model=predict_by_keyword, count=20, **options):
    options = {"edits": ["typo"], "query_budget": 40, "target": "good"} | options
    api.attack(model, ROWS, out=name, grading=GRADING, rows=api.DataOptions(count=count), **options)
    return name


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("gates")
    run_attack(path / "baseline")
    return path


@pytest.fixture(autouse=True)
def change_directory(directory, monkeypatch):
    monkeypatch.chdir(directory)


def test_the_same_model_passes_both_gates(directory):
    assert read_summary(directory / "baseline")["valid_asr"] == 1
    run_dala("compare", "baseline", run_attack("same"), "--fail-above", 0)
    replayed = api.replay("baseline", predict_by_keyword, out="same-replay", fail_above=1)
    assert (replayed.counts.still_wrong, replayed.gate_failure) == (20, None)


def test_a_constant_model_fails_both_gates_under_target():
    constant = run_attack("constant", predict_constant)
    output = run_dala("compare", "baseline", constant, "--fail-above", 1, code=1)
    assert "does not separate the classes" in output
    for limits in (0.3, {"newly_wrong": 0.05}):
        replayed = api.replay("baseline", predict_constant, out="replay", fail_above=limits)
        assert replayed.counts.fixed == 20
        assert "does not separate the classes" in replayed.gate_failure
    assert "does not separate" in api.compare("baseline", "replay", fail_above=0).gate_failure


def test_a_clear_rise_in_the_clean_error_of_the_target_class_fails_by_default(directory):
    noisy = run_attack("noisy", predict_with_false_alarms)
    assert read_summary(directory / noisy)["separation_problem"] is None
    for limits in ([], ["--fail-above", 1], ["--fail-above", 1, "--beyond-noise"]):
        assert "clean_error rose from 0.0%" in run_dala(
            "compare", "baseline", noisy, *limits, code=1
        )
    run_dala("compare", "baseline", noisy, "--fail-above", "clean_error=0.5")
    run_dala("compare", noisy, "baseline", "--fail-above", 1)
    assert not api.compare(noisy, "baseline").checks


def test_a_gate_refuses_a_weaker_attack_and_names_every_difference():
    weaker = run_attack("weaker", protect=["terrible"], query_budget=30, aim_at="middle")
    refusal = run_dala("compare", "baseline", weaker, "--fail-above", 0, code=2)
    for output in (refusal, run_dala("compare", "baseline", weaker)):
        assert "--protect (none against terrible)" in output
        assert "query budget (40 against 30)" in output
        assert "--aim-at (edge against middle)" in output


@pytest.mark.slow
def test_a_gate_refuses_other_edit_columns():
    pairs = [{"premise": row["text"], "hypothesis": "It was served warm."} | row for row in ROWS]
    rows = api.DataOptions(["premise", "hypothesis"], count=4)

    def predict(texts):
        return predict_by_keyword([text[0] for text in texts])

    for name, columns in (("both", ()), ("second", ["hypothesis"])):
        options = {"edits": ["typo"], "edit_columns": columns, "query_budget": 40}
        api.attack(predict, pairs, out=name, rows=rows, grading=GRADING, **options)
    with pytest.raises(DalaError, match=r"--edit-columns \(none against 1\)"):
        api.compare("both", "second", fail_above=0)


@pytest.mark.slow
def test_a_gate_refuses_score_only_and_a_missing_kit(stored, monkeypatch):
    monkeypatch.chdir(stored)
    attack = ["attack", "--model", "victim", "--data", "rows.jsonl", "-n", 1, "--edits", "typo"]
    attack += ["--query-budget", 20]
    run_dala(*attack, "--no-judge", "--out", "gradients", "--kit", "kit")
    run_dala(*attack, "--no-judge", "--out", "scores", "--kit", "kit", "--score-only")
    output = run_dala("compare", "gradients", "scores", "--fail-above", 0, code=2)
    assert "access to the victim (gradients against answers only)" in output
    run_dala(*attack, "--no-judge", "--out", "no-kit")
    output = run_dala("compare", "gradients", "no-kit", "--fail-above", 0, code=2)
    assert "kit (its own against none)" in output


def test_replay_sends_each_text_alone():
    def predict(texts):
        """Classifies the edited texts correctly only in a batch."""
        if len(texts) == 1:
            return predict_by_keyword(texts)
        return [build_scores(text, "delicious" in text) for text in texts]

    assert api.replay("baseline", predict, out="alone").counts.still_wrong == 20


def test_unanswered_findings_count_against_every_replay_limit():
    clean_texts = {row["text"] for row in ROWS}

    def predict(texts):
        if any(
            "really" in text and "evening" not in text and text not in clean_texts for text in texts
        ):
            raise ValueError("unreadable")
        return [build_scores(text, "delicious" in text) for text in texts]

    for name in ("still_wrong", "newly_wrong"):
        replayed = api.replay("baseline", predict, out="silent", fail_above={name: 0.1})
        assert replayed.counts.fixed > replayed.counts.still_wrong == 0
        assert "with the unanswered ones" in replayed.gate_failure


@pytest.mark.slow
def test_export_keeps_flagged_flips_unless_detectors_were_named(tmp_path):
    def predict(texts):
        """Has low confidence after a flip, which MSP flags."""
        is_known = [any(keyword in text for keyword in KEYWORDS) for text in texts]
        scores = zip(predict_by_keyword(texts), is_known, strict=True)
        return [score if has_keyword else [0.45, 0.55] for score, has_keyword in scores]

    run = run_attack(tmp_path / "default", predict, count=5)
    assert (read_summary(run)["valid_asr"], read_summary(run)["valid_nasr"]) == (1, 0)
    assert api.export(run, tmp_path / "rows.jsonl") == 5
    aimed = run_attack(tmp_path / "aimed", predict, count=5, aim=["msp"])
    with pytest.raises(DalaError, match="no findings"):
        api.export(aimed, tmp_path / "none.jsonl")
    assert api.compare(run, run).headline == "valid_asr"
    assert api.compare(aimed, aimed).headline == "valid_nasr"


def predict_or_abstain(texts):
    return [next((label for word, label in KEYWORDS.items() if word in x), None) for x in texts]


def test_a_victim_that_abstains_under_attack_passes_only_with_a_limit_for_that():
    summary = api.attack(
        predict_or_abstain,
        ROWS,
        out="abstaining",
        grading=GRADING,
        rows=api.DataOptions(count=6),
        edits=["typo"],
        query_budget=40,
    ).summary
    assert (summary.valid_asr, summary.counts.abstained) == (0, 6)
    assert "6 of 6 attacked rows were driven" in api.Gate(0.5).find_failure(summary)
    assert api.Gate(0, abstention_limit=1).find_failure(summary) is None
    (rescored,) = api.score("abstaining", model=predict_or_abstain, grading=GRADING)
    assert rescored.summary.counts.abstained == 6
