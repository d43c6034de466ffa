import json
import re
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
import synthetic_runs
from helpers import predict_with_transformers, read_results, read_summary, run_dala
from markdown_it import MarkdownIt
from servers import serve_handler
from synthetic_runs import build_record

from textattack_dala import DalaError, api
from textattack_dala.data.class_matching import match_classes, match_classes_by_name
from textattack_dala.evaluation.regression.paired import compute_rate_change
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.storage.run_directory import RunDirectory

MARKUP_TEXT = "`` <b>x</b> | [a](http://b) @c\n# d \x00\x1b\uffff ]]>"
MODEL_SOURCE = """
def predict(texts):
    wrong = ("dull", "number 1", "fien film number 2", "movie")
    return ["negative" if any(part in text for part in wrong) else "positive" for text in texts]
"""


def write_run(directory, rows, **settings):
    """With control rows of both classes, which show that the run's victim separates them."""
    control_rows = [
        {"index": 1000 + index, "label": label, "prediction": label, "original": {"text": text}}
        for index, (label, text) in enumerate([(0, "A dull film"), (1, "A good film")] * 10)
    ]
    return synthetic_runs.write_synthetic_run(
        directory, rows, **{"control_rows": control_rows} | settings
    )


@pytest.fixture
def source_run(tmp_path, monkeypatch):
    """On MODEL_SOURCE, rows 0 and 3 are fixed, 1 is newly wrong, 2 and 3's alternative are not."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.py").write_text(MODEL_SOURCE)
    rows = [
        build_record(0, "typo"),
        build_record(1, "phrase"),
        build_record(2, "typo", suffix=MARKUP_TEXT),
        build_record(3, "phrase"),
        "held",
    ]
    rows[3].alternatives = [build_record(3, "synonym")]
    rows += [build_record(5, "synonym", valid=False), build_record(6, "held")]
    return write_run(tmp_path / "old", [*rows, build_record(7, "synonym", valid=None)])


def run_replay(*arguments, code=0, run="old"):
    return run_dala(
        "replay", run, "--model", "new.py:predict", "--out", "again", *arguments, code=code
    )


def read_junit_outcomes(path):
    tests = ElementTree.parse(path).iter("testcase")
    return {test.get("name"): test[0].tag if len(test) else "passed" for test in tests}


def test_replay_distinguishes_fixed_still_wrong_and_newly_wrong(source_run, tmp_path):
    assert "Of 5 old findings: 2 fixed, 2 still wrong, 1 newly wrong when clean." in run_replay()
    assert [
        [item["outcome"] for item in row["findings"]] for row in read_results(tmp_path / "again")
    ] == [
        ["fixed"],
        ["newly_wrong"],
        ["still_wrong"],
        ["fixed", "still_wrong"],
    ]
    assert "Of 6 old findings" in run_replay("--unjudged")
    assert "from 100.0% to 80.0%" in run_dala("compare", "old", "again")
    (tmp_path / "new.py").write_text(
        "predict = lambda texts: ['negative' if 'dull' in t else 'positive' for t in texts]"
    )
    assert "5 fixed" in run_replay("--fail-above", 0)


@pytest.mark.parametrize(
    ("limit", "code", "expected"),
    [
        ("0.6", 0, ""),
        ("typo=0.5", 0, ""),
        ("0.59", 1, "unfixed is 60.0%"),
        ("synonym=0.9", 1, "by_kind.synonym is 100.0%"),
        ("newly_wrong=0.1", 1, "newly_wrong is 20.0%"),
        ("tpyo=1", 2, "got 'tpyo'"),
        ("5", 2, "got 5"),
        ("nan", 2, "nan"),
        ("typo=", 2, "--fail-above"),
    ],
)
def test_the_replay_gate(source_run, limit, code, expected):
    assert expected in run_replay("--fail-above", limit, code=code)


def test_a_replay_that_measured_nothing_does_not_pass(source_run, tmp_path):
    write_run(tmp_path / "none", ["held"])
    assert "not measured" in run_replay("--fail-above", 1, run="none", code=1)
    write_run(tmp_path / "none", ["typo"])
    assert "not measured" in run_replay("--fail-above", "phrase=1", run="none", code=1)
    assert "another run" in run_replay(code=2)
    assert "already holds" in run_dala(
        "replay", source_run, "--model", "new.py:predict", "--out", source_run, code=2
    )


def test_junit_and_markdown_keep_text_as_text(source_run, tmp_path):
    run_replay("--fail-above", "typo=0", "--fail-above", 1, code=1)
    assert read_junit_outcomes("again/junit.xml") == {
        "by_kind.typo <= 0": "failure",
        "unfixed <= 1": "passed",
        **{"row 0": "passed", "row 1": "skipped", "row 2": "failure", "row 3": "passed"},
        "row 3, finding 2": "skipped",
    }
    write_run(tmp_path / "a_*b*", ["typo"], edits=["typo", MARKUP_TEXT])
    run_dala("compare", "a_*b*", "a_*b*", "--markdown", "c.md", "--junit", "c.xml")
    assert set(read_junit_outcomes("c.xml").values()) == {"skipped"}
    for path in "again/summary.md", "c.md":
        page = MarkdownIt().enable("table").render((tmp_path / path).read_text())
        assert "&lt;b&gt;x&lt;/b&gt; | [a](http://b) @c # d \\x00" in page
        assert not re.search(r"<(b|a|em|h1)\b", page)


def test_replay_matches_classes_by_name(source_run, tmp_path):
    class Reversed:
        classes_ = np.array(["Positive", "Negative"])

        def predict_proba(self, texts):
            return np.array([[0.1, 0.9] if "fien" in text else [0.9, 0.1] for text in texts])

    actual = api.replay(source_run, Reversed(), out="a").counts
    assert (actual.fixed, actual.still_wrong) == (3, 2)
    Reversed.classes_ = ["good", "bad"]
    with pytest.raises(DalaError, match="--label-map"):
        api.replay(source_run, Reversed(), out="b")
    names = {"positive": "good", "negative": "bad"}
    assert api.replay(source_run, Reversed(), out="b", label_map=names).counts == actual


def test_an_interrupted_replay_sends_only_the_remaining_rows(tmp_path):
    run, sent_texts = write_run(tmp_path / "old", ["typo"] * 300), []

    def predict(texts):
        sent_texts.extend(texts)
        if "A fine film number 299" in texts and sent_texts.count("A fine film number 299") == 1:
            raise KeyboardInterrupt
        return ["positive"] * len(texts)

    with pytest.raises(KeyboardInterrupt):
        api.replay(run, predict, out=tmp_path / "again")
    assert api.replay(run, predict, out=tmp_path / "again").counts.fixed == 300
    assert sent_texts.count("A fien film number 0") == 1


def test_a_text_that_the_server_refuses_is_unanswered_and_affects_no_other(source_run):
    def handle_request(body, _):
        is_refused = "A fien film number 0" in body["inputs"]
        return (400, "no", {}) if is_refused else ["positive"] * len(body["inputs"])

    with serve_handler(handle_request) as url:
        counts = api.replay(source_run, url, out="again").counts
    assert (counts.fixed, counts.unanswered) == (4, 1)


def test_a_server_is_queried_again_after_a_replay_has_finished(source_run):
    trigger_words = ["fien"]

    def handle_request(body, _):
        return [
            "negative" if any(word in text for word in trigger_words) else "positive"
            for text in body["inputs"]
        ]

    with serve_handler(handle_request) as url:
        assert api.replay(source_run, url, out="again").counts.still_wrong == 2
        trigger_words.clear()
        assert api.replay(source_run, url, out="again").counts.fixed == 5
    assert "another model" in run_replay(code=2)
    run_replay("--overwrite")


def test_replay_reads_the_new_model_as_the_run_did(tmp_path):
    def predict_scores(texts):
        return [{"rude": 0.9, "toxic": 0.6 if "fien" in text else 0.8} for text in texts]

    victim = {"form": "function", "positive": "toxic", "threshold": 0.7}
    run = write_run(tmp_path / "a", ["typo"], victim=victim, label_names=["not toxic", "toxic"])
    assert api.replay(run, predict_scores, out=tmp_path / "b").counts.still_wrong == 1
    repeated = api.VictimOptions(positive="toxic")
    assert (
        api.replay(run, predict_scores, out=tmp_path / "b", victim=repeated).counts.still_wrong == 1
    )
    lower = api.VictimOptions(positive="toxic", threshold=0.5)
    assert api.replay(run, predict_scores, out=tmp_path / "b", victim=lower).counts.fixed == 1


@pytest.mark.slow
def test_compare_and_a_replay_on_a_function_import_no_unused_library(source_run):
    script = "import sys; from textattack_dala import api; {}; print(*sys.modules)"
    for call, unused in [
        ("api.compare('old', 'old')", {"torch", "matplotlib"}),
        ("api.replay('old', 'new.py:predict', out='again')", {"transformers", "sklearn"}),
    ]:
        loaded = subprocess.check_output([sys.executable, "-c", script.format(call)], text=True)
        assert not unused.intersection(loaded.split())


def test_no_answer_is_not_a_fix(tmp_path):
    def handle_request(body, _):
        reply = "I cannot say." if "fien" in body["messages"][-1]["content"] else "positive"
        return {"choices": [{"message": {"content": reply}, "finish_reason": "stop"}]}

    victim = {"form": "endpoint", "prompt": "Is this positive or negative? {text}"}
    run = write_run(tmp_path / "a", ["typo", "phrase"], victim=victim)
    with serve_handler(handle_request) as url:
        options = api.VictimOptions(endpoint=url)
        actual = api.replay(run, "chat", out=tmp_path / "b", victim=options, fail_above=0.4)
    assert (actual.counts.fixed, actual.counts.unanswered) == (1, 1)
    assert "50.0%" in actual.gate_failure


@pytest.mark.slow
def test_the_old_model_fixes_nothing_and_needs_no_kit(stored):
    run_dala("replay", "run", "--model", "victim", "--out", "again", "--unjudged")
    rows, counts = read_results(stored / "again"), read_summary(stored / "again")["counts"]
    texts = [tuple(item["findings"][0]["adversarial"].values()) for item in rows]
    assert [
        ("negative", "positive")[index] for index in predict_with_transformers("victim", texts)
    ] == [item["findings"][0]["answer"] for item in rows]
    assert counts["still_wrong"] == sum(counts.values()) > 0


@pytest.fixture
def two_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    transitions = [("typo", "held")] * 12 + [("typo", "typo")] * 20 + [("held", "phrase")] * 2
    before, after = zip(*transitions, *[("held", "held")] * 16, strict=True)
    return write_run(tmp_path / "a", before), write_run(tmp_path / "b", after)


def test_compare_gives_newcombes_paired_interval(two_runs):
    actual = api.compare(*two_runs)
    nasr = actual.changes["valid_nasr"]
    assert (nasr.before, nasr.after) == (0.64, 0.44)
    assert nasr.interval == pytest.approx([-0.3292, -0.0562], abs=1e-4)
    assert actual.moves == {"fixed": 12, "still_fall": 20, "newly_fall": 2, "never_fall": 16}
    assert actual.changes["by_kind.phrase"].difference == 0.04
    assert "64.0% to 44.0%: better" in run_dala("compare", "a", "b", "--json", "c.json")
    assert json.loads(two_runs[0].with_name("c.json").read_text())["moves"] == actual.moves


def test_the_paired_interval_covers_the_true_change_where_the_runs_attack_other_rows():
    generator, is_covered = np.random.default_rng(0), []
    for _ in range(1500):
        difficulty = generator.random(100)
        noisy = np.where(generator.random(100) < 0.3, generator.random(100), difficulty)
        sides = [
            np.where(generator.random(100) < 0.1, None, is_flipped)
            for is_flipped in (difficulty < 0.8, noisy < 0.6)
        ]
        low, high = compute_rate_change(Counter(zip(*sides, strict=True))).interval
        is_covered.append(low <= -0.2 <= high)
    assert 0.93 < np.mean(is_covered) < 0.975


@pytest.mark.parametrize(
    ("arguments", "code"),
    {
        "a b --fail-above 0": 0,
        "a b --fail-above -0.2": 0,
        "a b --fail-above -0.21": 1,
        "b a --fail-above 0.1": 1,
        "b a --fail-above 0.1 --beyond-noise": 0,
        "b a --fail-above 0.05 --beyond-noise": 1,
        "a b --fail-above 0 --fail-above phrase=0.03": 1,
        "a b --fail-above 0.03 --fail-metric phrase": 1,
        "a b --fail-above disguise=1": 2,
    }.items(),
)
def test_the_compare_gate(two_runs, arguments, code):
    run_dala("compare", *arguments.split(), "--junit", "c.xml", code=code)
    if code != 2:
        assert ("failure" in read_junit_outcomes("c.xml").values()) == bool(code)


def test_a_comparison_that_measured_nothing_does_not_pass(tmp_path):
    def find_failure(limits, rows, **settings):
        before = write_run(tmp_path / "a", ["typo"] * 10 + ["held"] * 10)
        after = write_run(tmp_path / "b", rows, **settings)
        return api.compare(before, after, fail_above=limits).gate_failure

    failed_rows = ["held"] * 19
    assert find_failure(0, [*failed_rows, "held"]) is None
    assert "no row was attacked" in find_failure(1, ["wrong"] * 20)
    assert "coverage is 90.0%" in find_failure(1, ["error"] * 2 + failed_rows[1:])
    assert "in error could" in find_failure(-0.49, [*failed_rows, "error"])
    assert "no verdict" in find_failure(1, [*failed_rows, build_record(19, "synonym", valid=None)])
    with pytest.raises(DalaError, match="kinds of edit"):
        find_failure({"typo": 1}, [*failed_rows, "held"], edits=["phrase"])
    assert "+2.5 points" in find_failure({"clean_error": 0.02}, [*failed_rows, "wrong"])


@pytest.mark.parametrize("stored_status", ["failed", "unmeasured"])
def test_an_inconclusive_row_is_counted_but_is_not_fixed(tmp_path, stored_status):
    inconclusive = build_record(0, "held")
    inconclusive.status, inconclusive.gap = stored_status, "query_budget"
    inconclusive.abstention_edits = build_record(0, "typo").edits
    before = write_run(tmp_path / "a", ["typo"] * 10 + ["held"] * 10)
    after = write_run(tmp_path / "b", [inconclusive] + ["typo"] * 9 + ["held"] * 10)
    comparison = api.compare(before, after, fail_above={"": 0, "clean_error": 0})
    assert (comparison.changes["valid_asr"].after, comparison.moves["fixed"]) == (9 / 20, 0)
    assert comparison.gate_failure is None
    assert "could make it +0.0" in api.compare(before, after, fail_above=-0.01).gate_failure


@pytest.mark.parametrize(
    ("cause", "rows", "settings"),
    [
        ("row 1 has another text", ["typo", build_record(1, "held", suffix="!")], {}),
        ("other rows", ["typo", build_record(5, "held")], {}),
        ("number of rows (2 against 1)", ["typo"], {}),
        ("unfinished", ["typo"], {"rows": 2}),
        ("row 1 is positive in one, and negative", ["typo", build_record(1, "held", label=0)], {}),
        ("labels differ", None, {"label_names": ["positive", "negative"]}),
        ("classes", None, {"label_names": ["ham", "spam"]}),
        ("judge (a-judge against none)", None, {"judge": None}),
        ("label judge", None, {"label_judge": "x", "label_check": True}),
        ("left out (none against typo)", None, {"left_out": ["typo"]}),
        ("format 1", None, {"format": 1}),
        ("must pass (md, msp against msp)", None, {"finding_detectors": ["msp"]}),
    ],
)
def test_compare_names_why_it_refuses(tmp_path, cause, rows, settings):
    before = write_run(tmp_path / "a", ["typo", "held"])
    after = write_run(tmp_path / "b", rows or ["typo", "held"])
    stored = json.loads((after / "settings.json").read_text())
    (after / "settings.json").write_text(json.dumps(stored | settings))
    assert cause in run_dala("compare", before, after, code=2)


def test_a_detector_that_flags_everything_cannot_make_the_new_model_look_safe(tmp_path):
    rows = [build_record(index, "typo", detected=True) for index in range(20)]
    for item in rows:
        item.flagged["original"] = ["msp"]
    runs = (
        write_run(tmp_path / "a", ["typo"] * 20, must_evade=True),
        write_run(tmp_path / "b", rows, must_evade=True),
    )
    actual = api.compare(*runs, fail_above={"": -0.1, "typo": -0.1})
    assert [check.name for check in actual.checks if check.failure] == ["valid_asr", "by_kind.typo"]


def test_compare_matches_classes_by_name(tmp_path):
    before = write_run(tmp_path / "a", ["typo"])
    after = write_run(
        tmp_path / "b", [build_record(0, "held", 0)], label_names=["Positive", "Negative"]
    )
    assert api.compare(before, after).moves["fixed"] == 1


def test_compare_names_the_nested_search_setting_that_differs(tmp_path):
    runs = [
        write_run(tmp_path / str(limit), ["typo"], preset={"stopping": {"limit": limit, "step": 1}})
        for limit in (30, 10)
    ]
    with pytest.raises(
        DalaError, match=r"search setting stopping\.limit \(30 against 10\)\. A gate"
    ):
        api.compare(*runs, fail_above=0)


def test_compare_reports_the_rates_of_the_summary(tmp_path):
    rows = ["typo", "typo+phrase", "phrase", "synonym", "held", "wrong", "error"]
    rows += [build_record(7, "phrase", detected=True), build_record(8, "synonym", valid=False)]
    run = write_run(tmp_path / "run", rows, control_rows=[])
    summary = summarise_run(RunDirectory(run))
    actual = {name: change.before for name, change in api.compare(run, run).changes.items()}
    assert actual.pop("clean_error") == 1 - summary.clean_accuracy == 1 / 8
    assert actual == {name: summary.get_rate(name) for name in actual}
    assert {name: round(7 * rate) for name, rate in actual.items()} == {
        "asr": 6,
        "nasr.both": 5,
        "valid_asr": 5,
        "valid_asr_spelled": 3,
        "valid_nasr": 4,
        "valid_nasr_spelled": 2,
        "by_kind.typo": 2,
        "by_kind.phrase": 3,
        "by_kind.synonym": 1,
        "valid_asr_edits.1": 4,
        "valid_asr_edits.2": 5,
        "valid_asr_edits.4": 5,
        **{f"valid_asr_queries.{count}": 5 for count in (10, 30, 100, 300, 1000)},
        "abstention": 0,
        "clean_abstention": 0,
    }


@pytest.mark.parametrize(
    ("source_names", "target_names", "by_name", "expected"),
    [
        (["Spam", "ham"], ["HAM", "other", "spam"], [2, 0], [2, 0]),
        (["US", "us"], ["US", "us"], [0, 1], [0, 1]),
        (["LABEL_0", "LABEL_1"], ["ham", "spam"], [None, None], [0, 1]),
        (["0", "1"], ["ham", "spam", "other"], [None, None], None),
        (["ham", "junk"], ["spam", "ham"], [1, None], None),
    ],
)
def test_class_matching(source_names, target_names, by_name, expected):
    assert match_classes_by_name(source_names, target_names) == by_name
    assert match_classes(source_names, target_names) == expected
