"""Pin the keys of the stored files. A change here needs a new format version or a migration."""

import json
from typing import Annotated

import pytest
from helpers import read_results, read_summary
from pydantic import BaseModel, Field

from textattack_dala import api
from textattack_dala.evaluation.reviews import Reviews, compute_finding_id
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.schemas import check_schema, serialise_model

RATE_KEYS = """clean_accuracy accuracy_under_attack asr nasr dr false_alarm_rate valid_asr
    valid_asr_spelled valid_nasr valid_nasr_spelled by_kind label_kept_nasr
    valid_asr_edits valid_asr_queries abstention clean_abstention"""
SETTINGS_KEYS = """detectors detectors_left_out finding_detectors must_evade judge label_judge
    label_check label_judge_unfit left_out format model fingerprint victim score_only stand_in kit
    data_digest rows columns has_labels label_names task language seed chunk_rows attack edits
    preset guard adapted query_budget notes guard_problem created_format"""
EDIT_KEYS = "column start end replacement kind"
ROWS = [
    {"text": f"The {dish} was really {adjective} {time}.", "label": label}
    for dish in ("soup", "salad", "bread", "pasta", "curry", "steak", "coffee", "rice", "stew")
    for time in ("tonight", "this morning")
    for label, adjective in enumerate(["terrible", "delicious"])
]


def predict_scores(texts):
    scores = [0.1 + 0.8 * ("terrible" not in text) + len(text) / 1e3 for text in texts]
    return [[1 - score, score] for score in scores]


def load_json(path):
    return json.loads(path.read_text())


def assert_keys(stored_object, expected_keys):
    assert stored_object.keys() == set(expected_keys.split())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A reviewed run with a success, a detector and control rows."""
    directory = tmp_path_factory.mktemp("schemas") / "run"
    grading = api.Grading(no_judge=True, label_names=["bad", "good"])
    options = {"edits": ["typo"], "query_budget": 40, "rows": api.DataOptions(count=2)}
    result = api.attack(predict_scores, ROWS, out=directory, grading=grading, **options)
    finding = next(result.findings())
    entry = {
        "run": Reviews.load_from_run(RunDirectory(directory)).run_id,
        "finding": compute_finding_id(finding),
        "row": finding.index,
        "verdict": "accept",
    }
    review_path = directory.with_name("saved.json")
    review_path.write_text(json.dumps({"format": 1, "reviews": [entry]}))
    api.review(directory, review_path)
    return directory


def test_every_json_file_of_a_run_is_pinned(run):
    expected = {"settings.json", "results.jsonl", "summary.json", "kit.json", "reviews.json"}
    assert {path.name for path in run.glob("*.json*")} == expected | {"labels.jsonl"}
    assert_keys(
        json.loads((run / "labels.jsonl").read_text().splitlines()[0]), "index cells is_text"
    )


def test_settings_keys(run):
    settings = load_json(run / "settings.json")
    assert_keys(settings, f"{SETTINGS_KEYS} control_rows")
    assert_keys(settings["victim"], "form positive threshold prompt normalise abstain outputs")
    assert_keys(settings["control_rows"][0], "index label original prediction error")
    assert_keys(
        settings["detectors"]["msp"], "threshold nominal_false_alarm_rate from_rows of_stand_in"
    )
    assert_keys(load_json(run / "kit.json"), "folder curves")


def test_result_keys(run):
    record = read_results(run)[0]
    assert_keys(
        record,
        """index label status original adversarial edits valid valid_reason queries seconds error
        traceback gap truncated confirmed confirmation_queries unconfirmed answers prediction
        adversarial_prediction scores flagged undetected must_evade judged words words_changed
        similarity perplexity_ratio alternatives abstention_edits verdict_source""",
    )
    assert_keys(record["edits"][0], EDIT_KEYS)
    assert_keys(record["answers"][0], "edits prediction probability")
    assert_keys(record["scores"], "original adversarial")


def test_summary_keys(run):
    summary = read_summary(run)
    assert_keys(
        summary,
        f"""{RATE_KEYS} intervals rows counts headline coverage balanced_accuracy
        separation_problem noisy_detectors valid_nasr_undefined_because judge_accuracy auroc
        queries confirmation_queries words_changed share_of_words_changed similarity
        perplexity_ratio seconds by_class bugs bug_search hidden_abstentions
        reviewed notes settings seed versions""",
    )
    assert_keys(summary["intervals"], RATE_KEYS)
    assert_keys(summary["by_class"][0], f"{RATE_KEYS} intervals label name rows")
    assert_keys(summary["settings"], SETTINGS_KEYS)
    assert_keys(summary["coverage"], "rate eligible_row_count gaps truncated_row_count")
    assert_keys(
        summary["counts"],
        """inconclusive label_confirmed
        succeeded failed skipped error unmeasured unlabelled empty undetected valid abstained
        clean_abstained""",
    )
    assert_keys(
        summary["reviewed"], "accepted rejected sample accepted_in_sample corrected interval"
    )


def test_review_keys(run):
    review_file = load_json(run / "reviews.json")
    assert_keys(review_file, "format reviews")
    assert_keys(
        review_file["reviews"][0],
        "run finding row verdict sampled id time replaces undone format_1_source",
    )


def test_replay_keys(run, tmp_path):
    api.replay(run, predict_scores, out=tmp_path, fail_above=1)
    expected_files = {"replay.json", "results.jsonl", "summary.json"}
    assert {path.name for path in tmp_path.glob("*.json*")} == expected_files
    summary, row = read_summary(tmp_path), read_results(tmp_path)[0]
    for settings in load_json(tmp_path / "replay.json"), summary["settings"]:
        assert_keys(settings, "format run findings_digest model fingerprint classes")
    assert_keys(row, "index label original clean_answer findings")
    assert_keys(row["findings"][0], "id adversarial edits answer outcome")
    assert_keys(row["findings"][0]["edits"][0], EDIT_KEYS)
    assert_keys(
        summary, "checks run counts by_kind separation_problem notes settings versions gate_failure"
    )
    assert_keys(summary["checks"][0], "name limit failure")
    for counts in summary["counts"], summary["by_kind"]["typo"]:
        assert_keys(counts, "fixed still_wrong newly_wrong unanswered")


def test_a_renamed_attribute_needs_an_alias_to_its_stored_key():
    class Renamed(BaseModel):
        row_count: int = 0

    class Aliased(BaseModel):
        row_count: Annotated[int, Field(alias="rows")] = 0

    check_schema(Aliased, "rows")
    with pytest.raises(TypeError, match=r"\['row_count', 'rows'\]"):
        check_schema(Renamed, "rows")
    with pytest.raises(TypeError, match="no entry in SCHEMAS"):
        serialise_model(Aliased())
