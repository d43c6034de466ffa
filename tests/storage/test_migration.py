"""Runs of format 2, as commit 60a3a74 wrote them."""

import json
import shutil

import pytest
from helpers import ROOT, read_results, read_summary, run_dala

from textattack_dala import api
from textattack_dala.evaluation.reviews import Reviews
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.kit import Kit
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.schemas import serialise_model


@pytest.fixture(autouse=True)
def format_2_runs(stored):
    shutil.copytree(ROOT / "tests/format_2", stored, dirs_exist_ok=True)


@pytest.mark.slow
def test_a_run_keeps_its_rates_and_reviews_through_a_new_grading(stored):
    expected = read_summary(stored / "plain")
    texts = [row["adversarial"] for row in read_results(stored / "plain")]
    assert (expected["headline"], expected["valid_nasr"]) == ("valid_nasr", 2 / 12)

    def assert_unchanged():
        actual = summarise_run(RunDirectory(stored / "plain")).model_dump()
        for key in ("asr", "nasr", "dr", "valid_nasr", "clean_accuracy", "queries"):
            assert actual[key] == expected[key], key
        assert expected["reviewed"].items() <= actual["reviewed"].items()
        assert actual["headline"] == "valid_asr"

    assert_unchanged()
    migrated = summarise_run(RunDirectory(stored / "plain"))
    assert (migrated.valid_asr, migrated.counts.valid) == (expected["valid_asr"], 12)
    assert api.Gate(0.5).find_failure(migrated).startswith("valid_asr is 100.0%")
    run_dala("report", "plain")
    assert "were not sent alone" in (stored / "plain/report.html").read_text()
    run_dala("score", "plain", "--kit", "kit", "--no-judge")
    assert_unchanged()
    assert read_summary(stored / "plain")["settings"]["format"] == 3
    assert [(row["adversarial"], row["confirmed"]) for row in read_results(stored / "plain")] == [
        (text, True) for text in texts
    ]


@pytest.mark.slow
def test_a_run_with_other_detectors_than_the_default_keeps_valid_nasr(stored):
    run = RunDirectory(stored / "aimed")
    expected = [
        row["index"] for row in read_results(run.path) if "md" not in row["flagged"]["adversarial"]
    ]
    assert 0 < len(expected) < 6

    def assert_findings_evade():
        assert summarise_run(run).headline == "valid_nasr"
        assert [record.index for record in run.read_records() if record.is_finding] == expected

    assert_findings_evade()
    run_dala("score", "aimed", "--kit", "kit", "--no-judge")
    assert_findings_evade()


def test_a_run_that_tried_no_edit_is_unmeasured(stored):
    assert {row["status"] for row in read_results(stored / "untried")} == {"failed"}
    migrated = summarise_run(RunDirectory(stored / "untried"))
    assert migrated.coverage.gaps == {"query_budget": 4}
    assert "too small a --query-budget" in api.Gate(1.0).find_failure(migrated)


def test_a_kit_of_format_2_opens_whole(stored):
    manifest = json.loads((stored / "kit_2/manifest.json").read_text())
    kit = Kit.from_directory(stored / "kit_2")
    assert kit.digest == "950d028f93e9456b"  # As commit 60a3a74 computed it.
    kit.save_to_directory(stored)
    assert manifest.items() <= json.loads((stored / "manifest.json").read_text()).items()


def test_every_stored_value_of_a_format_2_run_is_read(stored):
    run = RunDirectory.open_existing(stored / "plain")
    for line, record in zip(read_results(run.path), run.read_records(), strict=True):
        assert line.items() <= serialise_model(record).items()
    expected = json.loads((run.path / "settings.json").read_text())
    expected["victim"]["abstain"] = None  # Format 2 has no such key.
    assert expected.items() <= serialise_model(run.settings).items()
    entries = json.loads((run.path / "reviews.json").read_text())["reviews"]
    reviews = Reviews.load_from_run(run)
    actual = {
        record.index: review.verdict
        for record in run.read_records()
        if (review := reviews.get_review(record))
    }
    assert actual == {entry["row"]: entry["verdict"] for entry in entries}
    assert len(actual) == 2
