import pytest
from scipy.stats import binomtest

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.record import Record
from textattack_dala.domain.statistics import compute_wilson_interval
from textattack_dala.evaluation.gate import Gate, Measurement, check_limit
from textattack_dala.evaluation.metrics import summarise_records
from textattack_dala.report.formatting import RUN_FORMATTERS
from textattack_dala.report.sentences import describe_result
from textattack_dala.storage.settings import ControlRow, RunSettings

DETECTOR = {"threshold": 0.5, "nominal_false_alarm_rate": 0.01, "of_stand_in": False}
SETTINGS = RunSettings(
    label_names=["no", "yes"], judge="j", detectors={"msp": DETECTOR, "md": DETECTOR}
)


def build_record(status, label=0, flagged=(), valid=True, kinds=("typo",), clean_flags=()):
    record = Record(
        index=0, status=status, label=label, original={"text": "a"}, queries=10, seconds=1
    )
    if status == "error" or label is None:
        return record
    record.prediction = 1 - label if status == "skipped" else label
    sides = {"original": clean_flags}
    if status == "succeeded":
        sides["adversarial"], record.valid, record.words, record.words_changed = (
            flagged,
            valid,
            10,
            2,
        )
        record.adversarial = {"text": "x"}
        record.set_edits(Edit(0, 0, 0, "x", kind) for kind in kinds)
    record.flagged = {side: list(names) for side, names in sides.items()}
    record.scores = {
        side: {key: float(key in names) for key in ("msp", "md")} for side, names in sides.items()
    }
    return record


RECORDS = [
    build_record("succeeded"),
    build_record("succeeded", 1, kinds=("phrase", "typo")),
    build_record("succeeded", valid=False),
    build_record("succeeded", kinds=("phrase",)),
    build_record("succeeded", flagged=["msp"]),
    build_record("succeeded", 1, flagged=["msp", "md"]),
    build_record("succeeded", 1, flagged=["msp"]),
    build_record("failed", clean_flags=["md"]),
    build_record("skipped"),
    build_record("skipped", 1),
    build_record("error", 1),
    build_record("skipped", None),
]


def test_every_rate_matches_a_manual_count():
    summary = summarise_records(RECORDS, SETTINGS).model_dump()
    assert (summary["clean_accuracy"], summary["accuracy_under_attack"]) == (8 / 10, 1 / 10)
    assert summary["asr"] == 7 / 8
    assert summary["nasr"] == {"msp": 4 / 8, "md": 6 / 8, "both": 4 / 8}
    assert summary["dr"] == {"msp": 3 / 7, "md": 1 / 7, "both": 3 / 7}
    assert summary["valid_nasr"] == 3 / 8
    assert (summary["valid_asr"], summary["valid_nasr_spelled"]) == (6 / 8, 1 / 8)
    assert summary["by_kind"] == {"phrase": 2 / 8, "typo": 5 / 8}
    assert (summary["headline"], summary["counts"]["valid"]) == ("valid_asr", 6)
    assert summary["balanced_accuracy"] == pytest.approx((5 / 6 + 3 / 4) / 2)
    assert (summary["coverage"]["rate"], summary["coverage"]["gaps"]) == (8 / 9, {"error": 1})
    assert summary["label_kept_nasr"] is None
    assert summary["false_alarm_rate"] == {"msp": 0, "md": 1 / 10}
    assert summary["auroc"]["msp"] == pytest.approx((3 + 4 / 2) / 7)
    assert [class_summary["asr"] for class_summary in summary["by_class"]] == [4 / 5, 1]
    assert (summary["counts"]["error"], summary["counts"]["unlabelled"]) == (1, 1)


@pytest.mark.parametrize(("count", "total"), [(0, 5), (5, 5), (37, 120)])
def test_intervals_match_scipy(count, total):
    assert compute_wilson_interval(count, total) == pytest.approx(
        binomtest(count, total).proportion_ci(method="wilson")
    )


def test_one_unjudged_success_leaves_valid_nasr_undefined():
    summary = summarise_records([*RECORDS[:10], build_record("succeeded", valid=None)], SETTINGS)
    assert (summary.valid_nasr, summary.valid_asr, summary.counts.valid) == (None, None, None)
    assert "not known" in describe_result(summary)
    assert "no verdict" in Gate(1.0).find_failure(summary)


def test_empty_denominators_give_undefined_rates():
    failed, misclassified = (
        summarise_records([build_record(status)], SETTINGS) for status in ("failed", "skipped")
    )
    assert (failed.asr, failed.valid_nasr, failed.dr["both"]) == (0, 0, None)
    assert (misclassified.clean_accuracy, misclassified.asr, misclassified.valid_nasr) == (
        0,
        None,
        None,
    )
    assert "no row was attacked" in Gate(1.0).find_failure(misclassified)
    assert {
        format_cell(misclassified) for name, format_cell in RUN_FORMATTERS.items() if "ASR" in name
    } == {"undefined"}


SEPARATED_SETTINGS = SETTINGS.model_copy(
    update={
        "control_rows": [
            ControlRow(index=index, label=index % 2, prediction=index % 2) for index in range(20)
        ]
    }
)
"""With clean rows that show the victim to separate the classes."""


def test_the_gate_fails_only_above_its_limit():
    summary = summarise_records(RECORDS[:10], SEPARATED_SETTINGS)
    assert Gate(6 / 8).find_failure(summary) is None
    assert "valid_asr is 75.0%, above the limit" in Gate(0.74).find_failure(summary)
    assert Gate(3 / 8, "valid_nasr").find_failure(summary) is None
    assert "valid_nasr is 37.5%, above the limit" in Gate(0.37, "valid_nasr").find_failure(summary)
    assert "50.0%" in Gate(0.4, "nasr.both").find_failure(summary)


@pytest.mark.parametrize(
    ("changes", "headline", "phrase_rate", "typo_rate"),
    [
        ({"must_evade": True}, "valid_nasr", 2 / 8, 2 / 8),
        ({"preset": {"name": "evade"}}, "nasr.both", 2 / 8, 3 / 8),
        ({"preset": {"name": "paper"}, "must_evade": True}, "nasr.both", 2 / 8, 3 / 8),
        ({"preset": {"name": "evade"}, "finding_detectors": []}, "asr", 2 / 8, 6 / 8),
    ],
)
def test_by_kind_and_the_gate_follow_the_headline(changes, headline, phrase_rate, typo_rate):
    summary = summarise_records(RECORDS[:10], SEPARATED_SETTINGS.model_copy(update=changes))
    assert summary.headline == headline
    assert summary.by_kind == {"phrase": phrase_rate, "typo": typo_rate}
    assert Gate(0).find_failure(summary).startswith(f"{headline} is ")
    assert f"{summary.get_rate(headline):.0%} of the rows" in describe_result(summary)


FAILED, ERROR, UNLABELLED = (
    build_record("failed"),
    build_record("error"),
    build_record("skipped", None),
)
UNMEASURED = FAILED.model_copy(update={"status": "unmeasured", "gap": "no_edits"})
INCONCLUSIVE = FAILED.model_copy(update={"gap": "query_budget"})
EMPTY = Record(index=0, status="skipped", label=1, original={"text": " "})


@pytest.mark.parametrize(
    ("records", "rows", "reason"),
    [
        ([FAILED] * 9, 10, "unfinished (9 of 10"),
        ([build_record("skipped")] * 10, 10, "no row was attacked"),
        ([FAILED] * 18 + [ERROR] * 2, 20, "2 of 20 rows ended in an error"),
        ([FAILED] * 19 + [ERROR], 20, None),
        ([FAILED] * 18 + [UNMEASURED] * 2, 20, "2 of 20 rows offered no edit"),
        ([FAILED] * 18 + [UNMEASURED, ERROR], 20, "coverage is 90.0%"),
        ([FAILED] * 19 + [UNMEASURED], 20, None),
        ([FAILED, build_record("succeeded")] * 10 + [UNMEASURED], 21, "could make it 52.4%"),
        ([FAILED] * 18 + [INCONCLUSIVE] * 2, 20, "coverage is 90.0%"),
        ([FAILED, build_record("succeeded")] * 10 + [INCONCLUSIVE], 21, "could make it 52.4%"),
        ([FAILED] * 4 + [EMPTY, UNLABELLED] * 3, 10, "6 of 10 rows were skipped"),
        ([FAILED] * 5 + [EMPTY] * 5, 10, None),
        ([FAILED, build_record("succeeded")] * 10 + [ERROR], 21, "could make it 52.4%"),
    ],
)
def test_the_gate_fails_when_too_little_was_measured(records, rows, reason):
    failure = Gate(0.5).find_failure(
        summarise_records(records, SEPARATED_SETTINGS.model_copy(update={"rows": rows}))
    )
    assert reason in failure if reason else failure is None


@pytest.mark.parametrize(
    ("gap", "query_count", "expected_asr"),
    [
        *((gap, 10, 1 / 2) for gap in ("query_budget", "few_editable_words", "foreign_language")),
        *(("truncated", 10, 1 / 2), ("truncated", 0, 1 / 2), ("unconfirmed", 1, 1 / 2)),
        *(("no_edits", 0, 1), ("query_budget", 1, 1), ("foreign_language", 1, 1)),
    ],
)
def test_only_a_row_that_could_not_flip_leaves_the_denominator(gap, query_count, expected_asr):
    record = FAILED.model_copy(update={"queries": query_count})
    record.set_gap(gap)
    summary = summarise_records([record, build_record("succeeded")], SETTINGS)
    assert (summary.asr, summary.valid_asr) == (expected_asr, expected_asr)
    assert (summary.coverage.rate, summary.coverage.gaps) == (1 / 2, {gap: 1})


def test_the_worst_case_counts_each_row_once():
    abstention = {"abstention_edits": build_record("succeeded").edits}
    records = [build_record("succeeded")] * 20 + [FAILED] * 75 + [INCONCLUSIVE, UNMEASURED, ERROR]
    records += [record.model_copy(update=abstention) for record in (FAILED, INCONCLUSIVE)]
    summary = summarise_records(records, SEPARATED_SETTINGS)
    assert (summary.valid_asr, summary.coverage.rate) == (20 / 98, 96 / 100)
    assert Gate(0.25).find_failure(summary) is None
    assert "could make it 25.0%" in Gate(0.249).find_failure(summary)


def test_the_worst_case_of_label_kept_nasr_uses_its_own_denominator():
    confirmed = [FAILED] * 9 + [INCONCLUSIVE]
    records = [record.model_copy(update={"judged": {"original": 0}}) for record in confirmed]
    settings = SEPARATED_SETTINGS.model_copy(update={"label_check": True})
    summary = summarise_records(records + [FAILED] * 30, settings)
    assert "could make it 10.0%" in Gate(0.09, "label_kept_nasr").find_failure(summary)


def test_refused_flips_under_too_small_a_budget_are_no_evidence():
    settings = SEPARATED_SETTINGS.model_copy(update={"query_budget": 15})
    summary = summarise_records([build_record("succeeded", valid=False)] * 20, settings)
    assert "--query-budget is 15, under 16" in Gate(0.5).find_failure(summary)


@pytest.mark.parametrize(
    ("measurement", "limit", "expected"),
    [
        (Measurement(2 / 3), 2 / 3, None),
        (Measurement(0.32 - 0.30), 0.02, None),
        (Measurement(0.021), 0.02, "above the limit of 2.0%"),
        (Measurement(0.1, max_hidden_increase=0.2), 0.3, None),
        (Measurement(0.1, max_hidden_increase=0.21), 0.3, "could make it 31.0%"),
        (Measurement(0, evidence_problem="It is unfinished."), 1, "It is unfinished."),
        (Measurement(None), 1, "asr is undefined."),
    ],
)
def test_a_limit_passes_only_on_evidence_whose_worst_case_is_within_it(
    measurement, limit, expected
):
    failure = check_limit("asr", limit, measurement).failure
    assert expected in failure if expected else failure is None


def test_valid_asr_within_edits_and_queries_matches_a_manual_count():
    records = [build_record("failed"), build_record("succeeded", valid=False)]
    for edit_count, query_count in (1, 10), (2, 11), (3, 300), (5, 2000):
        records.append(build_record("succeeded", kinds=["typo"] * edit_count))
        records[-1].queries = query_count
    summary = summarise_records(records, SETTINGS)
    assert summary.valid_asr_edits == {"1": 1 / 6, "2": 2 / 6, "4": 3 / 6}
    assert list(summary.valid_asr_queries.values()) == [1 / 6, 2 / 6, 2 / 6, 3 / 6, 3 / 6]
    expected_interval = binomtest(2, 6).proportion_ci(method="wilson")
    assert summary.intervals.valid_asr_edits["2"] == pytest.approx(list(expected_interval))
    records[0].queries = 0
    assert set(summarise_records(records, SETTINGS).valid_asr_queries.values()) == {None}


def build_abstention_summary():
    """Of 40 attacked rows, 4 flip with 3 edits and abstain with 1, and 8 only abstain, with 2."""
    records = [build_record("failed", index % 2) for index in range(36)]
    records += [build_record("succeeded", kinds=["typo"] * 3) for _ in range(4)]
    edits = records[-1].edits
    for record in records[28:]:
        record.abstention_edits = edits[: 2 if record.status == "failed" else 1]
    records += [build_record("skipped"), build_record("skipped")]
    records[-1].prediction = -1
    return summarise_records(records, SETTINGS)


def test_abstentions_are_counted_apart():
    summary = build_abstention_summary()
    assert (summary.counts.abstained, summary.counts.clean_abstained) == (8, 1)
    assert (summary.valid_asr, summary.abstention, summary.clean_abstention) == (0.1, 0.2, 1 / 42)
    assert summary.accuracy_under_attack == 28 / 42


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        (Gate(0.3), None),
        (Gate(0.29), "could make it 30.0%"),
        (Gate(0.1, "valid_asr_edits.1"), None),
        (Gate(0.09, "valid_asr_edits.1"), "4 of 40 attacked rows were driven to an abstention"),
        (Gate(0.1, abstention_limit=0.2), None),
        (Gate(0.1, abstention_limit=0.19), "abstention is 20.0%"),
        (Gate(0.09, abstention_limit=1), "valid_asr is 10.0%"),
    ],
)
def test_abstentions_count_against_a_gate_unless_they_have_a_limit(gate, message):
    failure = gate.find_failure(build_abstention_summary())
    assert message in failure if message else failure is None
