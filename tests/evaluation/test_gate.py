"""The gate passes only on positive evidence. The victims are functions of one keyword."""

import json
import math
import zlib
from collections import Counter
from dataclasses import replace

import pytest
from fakes import BagOfWords, Swaps
from helpers import ROOT, read_results, read_summary, run_dala, write_rows
from servers import serve_handler

from textattack_dala import api
from textattack_dala.domain.errors import DalaError
from textattack_dala.evaluation.separation import CleanPredictions, find_separation_problem
from textattack_dala.storage.settings import RunSettings
from textattack_dala.validity.guard import Guard
from textattack_dala.validity.verdict import ValidityChecker

SUBJECTS = ("room", "lobby", "garden", "balcony", "kitchen", "bathroom")
ROWS = [
    {"text": f"The {subject} looked {adjective} {time}.", "label": label}
    for time in ("last night", "this morning")
    for subject in SUBJECTS
    for label, adjective in enumerate(("horrible", "splendid"))
]
UNGATED = api.Grading(no_judge=True, label_names=["bad", "good"])
GATED = replace(UNGATED, gate=api.Gate(0.3))


def get_scores(text, probability):
    probability += zlib.crc32(text.encode()) % 50 / 1e4
    return [1 - probability, probability]


def is_near(text, keyword):
    """Whether a word of `text` is `keyword`, allowing for one typo."""
    return any((Counter(word) & Counter(keyword)).total() >= 6 for word in text.lower().split())


def predict_fragile(texts):
    """A typo in the adjective flips it, with so little confidence that MSP flags the text."""

    def get_probability(text):
        if "splendid" in text or "horrible" in text:
            return 0.98 if "splendid" in text else 0.01
        return 0.45 if is_near(text, "splendid") else 0.55

    return [get_scores(text, get_probability(text.lower())) for text in texts]


def predict_robust(texts):
    return [get_scores(text, 0.98 if is_near(text, "splendid") else 0.01) for text in texts]


def run_attack(model, rows=ROWS, *, count=None, **options):
    options = {"edits": ["typo"], "grading": GATED, "query_budget": 24} | options
    return api.attack(model, rows, rows=api.DataOptions(count=count), **options)


@pytest.mark.slow
def test_a_robust_victim_passes():
    run = run_attack(predict_robust)
    assert run.gate_failure is None
    assert (run.summary.valid_asr, run.summary.coverage.rate) == (0, 1)


@pytest.mark.parametrize("change_case", [str, str.title, str.upper])
@pytest.mark.slow
def test_flips_that_an_unnamed_detector_flags_fail_the_gate(change_case):
    rows = [row | {"text": change_case(row["text"])} for row in ROWS]
    run = run_attack(predict_fragile, rows, query_budget=60)
    assert (run.summary.valid_asr, run.summary.valid_nasr) == (1, 0)
    assert run.gate_failure.startswith("valid_asr is 100.0%")
    assert len(list(run.findings())) == len(ROWS)
    assert run.summary.by_kind == {"typo": 1}


def test_named_detectors_and_an_explicit_metric_decide_the_gate():
    aimed = run_attack(predict_fragile, aim=["msp"])
    assert (aimed.summary.headline, aimed.gate_failure) == ("valid_nasr", None)
    assert aimed.summary.valid_asr > 0.5
    assert not list(aimed.findings())
    assert api.Gate(0.3, "valid_asr").find_failure(aimed.summary).startswith("valid_asr is")
    labels_only = run_attack(
        lambda texts: [
            "good" if probability > 0.5 else "bad" for _, probability in predict_robust(texts)
        ]
    )
    assert labels_only.gate_failure is None
    assert "no such detector" in api.Gate(0.3, "valid_nasr").find_failure(labels_only.summary)


def test_a_class_name_that_contains_fluent_keeps_typos():
    run = run_attack(
        predict_fragile, count=2, grading=replace(GATED, label_names=["bad", "affluent"])
    )
    assert not run.summary.settings.left_out
    assert run.summary.valid_asr == 1


@pytest.mark.slow
def test_a_flagged_flip_counts_when_the_judge_refuses_the_undetected_one(monkeypatch):
    def predict_confidently_after_swap(texts):
        pairs = zip(texts, predict_fragile(texts), strict=True)
        return [
            ([0.999, 0.001] if scores[1] < 0.5 else [0.3, 0.7]) if "seemed" in text else scores
            for text, scores in pairs
        ]

    def refuse_swaps(self, cases):
        verdicts = original_verdicts(self, cases)
        return [item._replace(valid=False) if item.valid is None else item for item in verdicts]

    options = {"edits": ["typo", Swaps(looked=["seemed"])], "query_budget": 200, "count": 8}
    monkeypatch.setattr(Guard, "check_edits", lambda _, cases: [True] * len(cases))
    unjudged = run_attack(predict_confidently_after_swap, **options)
    original_verdicts = ValidityChecker.compute_verdicts
    monkeypatch.setattr(ValidityChecker, "compute_verdicts", refuse_swaps)
    judged = run_attack(predict_confidently_after_swap, **options)
    records_with_alternatives = [record for record in unjudged.records() if record.alternatives]
    assert records_with_alternatives
    assert all(
        "swaps" in record.kinds and record.is_undetected for record in records_with_alternatives
    )
    for record in (
        item
        for item in judged.records()
        if item.index in {row.index for row in records_with_alternatives}
    ):
        assert (record.kinds, record.is_finding, record.is_undetected) == (["typo"], True, False)
        assert [item.valid for item in record.alternatives] == [False]


@pytest.mark.parametrize(
    "options",
    [{}, {"target": "bad", "count": 5}, {"count": 1}],
    ids=["all rows", "target", "one class selected"],
)
@pytest.mark.parametrize("has_labels", [True, False])
def test_a_constant_victim_fails_and_a_robust_one_passes(options, has_labels):
    def predict_constant(texts):
        return [get_scores(text, 0.9) for text in texts]

    rows = ROWS if has_labels else [{"text": row["text"]} for row in ROWS]
    run = run_attack(predict_constant, rows, **options)
    assert "does not separate the classes" in run.gate_failure
    assert run.summary.balanced_accuracy == (0.5 if has_labels else None)
    assert run_attack(predict_robust, rows, **options).gate_failure is None
    if has_labels and "target" in options:
        assert run.summary.clean_accuracy == 5 / 17
        assert [item.clean_accuracy for item in run.summary.by_class] == [0, 1]


def test_a_file_of_one_class_is_no_evidence():
    assert "add rows of another class" in run_attack(predict_robust, ROWS[1::2]).gate_failure


@pytest.mark.parametrize(
    ("pairs", "class_count", "target", "expected"),
    [
        ([(0, 0)] * 95 + [(1, 0)] * 4 + [(1, 1)], 2, None, "is weak"),
        ([(0, 0)] * 95 + [(1, 1)] * 5, 2, None, None),
        ([(0, 0), (1, 1)], 2, None, "too few rows"),
        ([(label, label) for label in range(8)] + [(8, 40), (9, 41)], 77, None, None),
        ([(0, 0)] * 9 + [(1, 0)] * 9 + [(1, 50)], 77, None, "is weak"),
        ([(0, 0), (1, 1), (2, 1)] * 20, 3, 2, "for no clean row"),
    ],
)
def test_class_separation(pairs, class_count, target, expected):
    clean = CleanPredictions()
    for label, prediction in pairs:
        clean.add_prediction(label, prediction)
    names = list(map(str, range(class_count)))
    settings = RunSettings(label_names=names, detectors={}, preset={"target": target})
    problem = find_separation_problem(clean, settings)
    assert expected in problem if expected else problem is None


@pytest.mark.parametrize(("query_budget", "expected_rates"), [(1, (None, None)), (5, (0, 1))])
def test_too_small_a_budget_covers_no_robust_row(query_budget, expected_rates):
    run = run_attack(predict_robust, query_budget=query_budget)
    assert run.summary.coverage.gaps == {"query_budget": len(ROWS)}
    assert (run.summary.asr, run.summary.accuracy_under_attack) == expected_rates
    assert "too small a --query-budget" in run.gate_failure


def test_rows_that_exhaust_a_small_budget_stay_in_the_denominator():
    fragile_texts = {row["text"] for row in ROWS if row["text"].endswith("night.") and row["label"]}

    def predict(texts):
        """Any phrase flips the 6 `fragile_texts`, and nothing flips the other 18 rows."""
        is_positive = [
            text in fragile_texts if "last night" in text else "splendid" in text for text in texts
        ]
        return [
            get_scores(text, 0.98 if label else 0.01)
            for text, label in zip(texts, is_positive, strict=True)
        ]

    run = run_attack(predict, edits=["phrase"], query_budget=8)
    summary = run.summary
    assert (summary.asr, summary.accuracy_under_attack) == (6 / 24, 18 / 24)
    assert (summary.coverage.rate, summary.coverage.gaps) == (6 / 24, {"query_budget": 18})
    assert [class_summary.asr for class_summary in summary.by_class] == [0, 6 / 12]
    assert "coverage is 25.0%" in run.gate_failure


@pytest.mark.slow
def test_each_gap_has_its_reason_in_every_output(tmp_path, monkeypatch):
    gaps = {
        "1234 5678": "no_edits",
        "AB-1 CD-2 EF-3 GH-4 IJ-5 KL-6 MN-7 OP-8 with": "few_editable_words",
        "Das Zimmer war leider sehr schmutzig und viel zu laut.": "foreign_language",
    }
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "rows.jsonl", ROWS + [{"text": text, "label": 0} for text in gaps])
    model = ["--model", f"{__file__}:predict_robust", "--label-names", "bad,good", "--no-judge"]
    search = ["--edits", "typo", "--query-budget", 24, "--fail-above", 0.3]
    output_text = run_dala(
        "attack", *model, *search, "--data", "rows.jsonl", "--out", "run", code=1
    )
    uncovered = [row for row in read_results(tmp_path / "run") if row["gap"]]
    assert {row["original"]["text"]: row["gap"] for row in uncovered} == gaps
    assert [row["status"] == "unmeasured" for row in uncovered] == [
        row["queries"] == 1 for row in uncovered
    ]
    assert read_summary(tmp_path / "run")["coverage"]["rate"] == 24 / 27
    for output in (output_text, (tmp_path / "run/report.html").read_text()):
        assert "88.9%" in output
        assert "1 of 27 rows were in another language" in output


def test_truncated_rows_are_counted_and_those_without_a_flip_have_a_gap():
    victim = BagOfWords({"splendid": 2.0}, window=45, label_names=("bad", "good"))
    long_row = {
        "text": "We walked around the old town for a long while. It was horrible.",
        "label": 0,
    }
    run = run_attack(
        victim, [*ROWS, long_row, long_row | {"text": long_row["text"].replace("old", "new")}]
    )
    assert [record.index for record in run.records() if record.truncated] == [24, 25]
    assert run.summary.coverage.gaps == {"truncated": 2}
    assert (run.summary.counts.attacked, run.summary.counts.inconclusive) == (26, 2)
    assert any("truncates 2 of 26 rows" in note for note in run.summary.notes)


def predict_flipped_in_batches(texts):
    pairs = zip(texts, predict_robust(texts), strict=True)
    return [scores[::-1] if len(texts) > 1 and "," in text else scores for text, scores in pairs]


def test_a_flip_that_needs_a_batch_is_neither_a_finding_nor_robustness():
    run = run_attack(predict_flipped_in_batches, edits=["phrase"])
    assert not any(record.adversarial for record in run.records())
    unconfirmed = [record for record in run.records() if record.gap == "unconfirmed"]
    assert len(unconfirmed) > len(ROWS) / 2
    assert all("," in record.unconfirmed[0]["text"] for record in unconfirmed)
    assert run.summary.confirmation_queries == 2 * len(unconfirmed)
    assert "not when sent alone" in run.gate_failure


def test_a_servers_cache_does_not_confirm_a_batched_answer(tmp_path):
    with serve_handler(lambda body, _: predict_flipped_in_batches(body["inputs"])) as url:
        run = run_attack(url, edits=["phrase"], out=tmp_path, count=6)
    assert not list(run.findings())
    assert run.summary.coverage.gaps["unconfirmed"] > 3


def test_each_finding_and_its_original_are_sent_alone():
    sent_alone = []

    def predict_and_record(texts):
        sent_alone.extend(texts if len(texts) == 1 else ())
        return predict_fragile(texts)

    findings = list(run_attack(predict_and_record, count=6).findings())
    assert findings
    for finding in findings:
        assert {finding.original["text"], finding.adversarial["text"]} <= set(sent_alone)
        assert (finding.confirmed, finding.confirmation_queries) == (True, 2)


class Retrainable:
    """Returns labels only. Retraining changes no answer to a clean row or a probe."""

    is_retrained = False

    def predict(self, texts):
        scores = predict_robust(texts)
        return [
            "good"
            if probability > 0.5 and not (self.is_retrained and "splendid" not in text)
            else "bad"
            for text, (_, probability) in zip(texts, scores, strict=True)
        ]


@pytest.mark.parametrize("is_served", [False, True])
@pytest.mark.slow
def test_a_finished_run_does_not_pass_a_changed_model(tmp_path, is_served):
    model = Retrainable()
    with serve_handler(lambda body, _: model.predict(body["inputs"])) as url:
        victim = url if is_served else model
        for _ in range(2):
            assert run_attack(victim, out=tmp_path, count=8).gate_failure is None
        model.is_retrained = True
        with pytest.raises(DalaError, match="the model has changed"):
            run_attack(victim, out=tmp_path, count=8, grading=UNGATED)
        with pytest.raises(DalaError, match="the model has changed"):
            api.score(tmp_path, model=victim, grading=GATED)


def test_a_finished_run_notices_a_change_on_the_target_class_alone(tmp_path):
    is_retrained = False

    def predict(texts):
        pairs = zip(texts, predict_robust(texts), strict=True)
        return [
            "good" if probability > 0.5 or (is_retrained and "horrible" in text) else "bad"
            for text, (_, probability) in pairs
        ]

    assert run_attack(predict, out=tmp_path, count=4, target="bad").gate_failure is None
    is_retrained = True
    with pytest.raises(DalaError, match="the model has changed"):
        run_attack(predict, out=tmp_path, count=4, target="bad")


@pytest.mark.slow
def test_a_gate_attacks_a_finished_run_again_if_the_stored_answers_miss_a_change(tmp_path):
    unchanged_texts = set()

    def predict_changing(texts):
        if not unchanged_texts:
            return predict_robust(texts)
        is_old = [text in unchanged_texts or "looked" not in text for text in texts]
        return [
            (predict_robust if old else predict_fragile)([text])[0]
            for text, old in zip(texts, is_old, strict=True)
        ]

    assert run_attack(predict_changing, out=tmp_path, count=8).gate_failure is None
    texts = {row["text"] for row in ROWS}
    for row in read_results(tmp_path):
        for answer in row["answers"]:
            text = row["original"]["text"]
            for edit in reversed(answer["edits"]):
                text = text[: edit["start"]] + edit["replacement"] + text[edit["end"] :]
            texts.add(text)
    unchanged_texts |= texts
    assert run_attack(predict_changing, out=tmp_path, count=8).gate_failure.startswith(
        "valid_asr is "
    )


def predict_or_raise(texts):
    api_key = "sk-written-in-the-source"
    if any(text.startswith("##") for text in texts):
        raise ValueError("cannot parse" if api_key != "sk-written-in-the-source" else "bad text")
    return predict_robust(texts)


REFUSED = {"text": "## The room looked splendid.", "label": 1}


@pytest.mark.parametrize("has_labels", [True, False])
@pytest.mark.slow
def test_a_refused_row_is_one_row_in_error(has_labels):
    rows = [*ROWS[:12], REFUSED, *ROWS[12:]]
    rows = rows if has_labels else [{"text": row["text"]} for row in rows]
    run = run_attack(predict_or_raise, rows)
    (failed,) = (record for record in run.records() if record.error)
    assert (failed.index, failed.gap, run.summary.counts.failed) == (12, "error", 24)
    assert "in predict_or_raise" in failed.traceback
    assert "sk-written" not in failed.model_dump_json()
    assert run.gate_failure is None
    assert "could make it 4.0%" in api.Gate(0.01).find_failure(run.summary)


def test_a_refused_row_outside_n_is_named(caplog):
    run = run_attack(predict_or_raise, [*ROWS, REFUSED], count=10)
    assert [record.status for record in run.records()] == ["failed"] * 10
    assert "refuses row 25" in caplog.text
    assert any("index 24" in note and "bad text" in note for note in run.summary.notes)
    assert "msp" in run.summary.settings.detectors


@pytest.mark.slow
def test_fit_skips_a_refused_row(tmp_path, caplog):
    settings = api.FitSettings(masked_lm=str(ROOT / "tests/format_1/mlm"), effort=0.002)
    options = {"out": tmp_path, "settings": settings, "label_names": ["bad", "good"]}
    assert api.fit(predict_or_raise, [*ROWS, REFUSED], **options).has_detector("msp")
    assert "refuses row 25" in caplog.text


class Unstable(BagOfWords):
    def compute_margin(self, text):
        is_edited = "lobby" in text[0] and "night" in text[0] and "horrible" not in text[0]
        return (
            self.fail()
            if is_edited and not is_near(text[0], "splendid")
            else super().compute_margin(text)
        )


@pytest.mark.parametrize(
    ("fail", "message"), [(lambda: math.nan, "NaN"), (lambda: 1 / 0, "ZeroDivisionError")]
)
@pytest.mark.slow
def test_a_failure_on_one_edited_text_is_one_row_in_error(tmp_path, fail, message):
    victim = Unstable({"splendid": 2.0}, label_names=("bad", "good"))
    victim.fail = fail
    run_attack(victim, out=tmp_path, query_budget=None)
    errors = {row["index"]: row["error"] for row in read_results(tmp_path) if row["error"]}
    assert list(errors) == [2]
    assert message in errors[2]


def test_a_black_box_has_a_default_budget_and_the_run_states_its_cost(caplog):
    texts_sent = []

    def predict_and_count(texts):
        texts_sent.extend(texts)
        return predict_robust(texts)

    review = " ".join(row["text"] for row in ROWS[1::2] * 3)
    caplog.set_level("INFO", "textattack_dala")
    run = run_attack(predict_and_count, [{"text": review, "label": 1}], query_budget=None)
    assert run.summary.settings.query_budget == 1000
    assert "may cost up to 1,003 queries" in caplog.text
    assert 500 < len(texts_sent) < 1020


def test_scoring_a_file_with_no_edits_is_no_evidence(tmp_path):
    lines = [
        {"original": row["text"], "adversarial": row["text"], "label": row["label"]} for row in ROWS
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (run,) = api.score(
        tmp_path / "log.jsonl", model=predict_robust, out=tmp_path / "run", grading=GATED
    )
    assert "coverage is 0.0%" in run.gate_failure


@pytest.mark.parametrize("limit", [float("nan"), 30, -0.1])
def test_a_limit_that_is_no_fraction_is_refused(limit):
    with pytest.raises(ValueError, match="fraction from 0 to 1"):
        api.Gate(limit)
