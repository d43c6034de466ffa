"""Kits and runs of format 1, and whole commands on their tiny victim."""

import json

import pytest
from helpers import assert_successes_flip, read_results, read_summary, run_dala

from textattack_dala import api
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.kit import Kit
from textattack_dala.storage.run_directory import RunDirectory

ATTACK = ["attack", "--model", "victim", "--kit", "kit", "--data", "rows.jsonl", "-n", 3]
SMALL_RUN_OPTIONS = {
    "kit": "kit",
    "rows": api.DataOptions(count=3),
    "grading": api.Grading(no_judge=True),
}

pytestmark = pytest.mark.usefixtures("stored")


def test_a_kit_of_format_1_opens_whole(stored):
    manifest = json.loads((stored / "kit/manifest.json").read_text())
    kit = Kit.from_directory(stored / "kit")
    assert kit.digest == read_summary(stored / "run")["settings"]["kit"]
    kit.save_to_directory(stored)
    saved = json.loads((stored / "manifest.json").read_text())
    assert {key: saved[key] for key in manifest} == manifest | {"format": 2}


@pytest.mark.parametrize("preset", ["evade", "paper"])
@pytest.mark.slow
def test_a_kit_of_format_1_still_attacks(stored, preset):
    run_dala(*ATTACK, "--out", "new", "--preset", preset, "--no-judge")
    assert_successes_flip("victim", stored / "new")


@pytest.mark.slow
def test_a_run_of_format_1_keeps_every_metric_and_renames_one(stored):
    expected = read_summary(stored / "run")
    actual = summarise_run(RunDirectory.open_existing(stored / "run")).model_dump()
    assert actual["label_kept_nasr"] == expected["valid_nasr"] == 0.7
    assert actual["intervals"]["label_kept_nasr"] == expected["intervals"]["valid_nasr"]
    assert actual["valid_nasr"] is None
    changed = {"valid_nasr", "valid_nasr_undefined_because", "counts", "intervals", "by_class"}
    averages = {"auroc", "similarity", "share_of_words_changed"}
    for key in expected.keys() - changed - averages - {"notes", "settings", "versions"}:
        assert actual[key] == expected[key], key
    for key in averages:  # Their last digit depends on how Python sums.
        assert actual[key] == pytest.approx(expected[key], abs=1e-12), key
    for line, record in zip(
        read_results(stored / "run"), RunDirectory(stored / "run").read_records(), strict=True
    ):
        assert line.items() <= record.model_dump().items()
    run_dala("report", "run")
    assert "label_kept_nasr is 70.0%" in (stored / "run/report.html").read_text()
    assert "dala score" in run_dala("export", "run", "--out", "findings.csv", code=2)
    assert "another version" in run_dala(
        *ATTACK, "--out", "run", "--preset", "evade", "--no-judge", code=2
    )


@pytest.mark.slow
def test_certified_edits_give_valid_nasr_with_no_judge(stored):
    options = ["--edits", "typo,phrase", "--no-judge", "--fail-above", 0]
    output = run_dala(*ATTACK, "--out", "new", *options, code=1)
    assert "The edits were phrase, typo; --edits chooses" in output
    summary = read_summary(stored / "new")
    assert summary["valid_nasr"] == summary["nasr"]["both"] > 0
    assert summary["by_kind"].keys() == {"phrase", "typo"}
    assert api.export("new", "findings.jsonl") == summary["counts"]["valid"]


@pytest.mark.slow
def test_each_of_a_rows_findings_is_stored_with_its_edits(stored):
    api.attack(
        "victim",
        "rows.jsonl",
        out="new",
        edits=["typo"],
        findings_per_row=2,
        aim=(),
        **SMALL_RUN_OPTIONS,
    )
    rows = read_results(stored / "new")
    successes = [
        success for row in rows if row["adversarial"] for success in (row, *row["alternatives"])
    ]
    assert len({success["adversarial"]["sentence"] for success in successes}) == len(successes)
    assert any(row["alternatives"] for row in rows)
    for success in successes:
        text = success["original"]["sentence"]
        for edit in reversed(success["edits"]):
            assert edit["column"] == "sentence"
            text = text[: edit["start"]] + edit["replacement"] + text[edit["end"] :]
        assert (text, success["valid"]) == (success["adversarial"]["sentence"], True)


@pytest.mark.slow
def test_a_custom_edit_kind_on_the_command_line_and_in_python(stored):
    (stored / "custom.py").write_text(
        "from textattack_dala import Candidate, EditKind\n\n"
        "class Stretch(EditKind):\n    name = 'stretch'\n\n"
        "    def candidates(self, request):\n"
        "        for word in request.words:\n"
        "            yield Candidate(self.edit(word, word.text + word.text[-1] * 2))\n\n"
        "    def certifies(self, text, edit):\n"
        "        return edit.replacement[:-2] == edit.removed(text)\n"
    )
    run_dala(*ATTACK, "--out", "new", "--edits", "custom.py:Stretch", "--no-judge")
    assert read_summary(stored / "new")["valid_asr"] > 0
    run = api.attack("victim", "rows.jsonl", edits=["custom.py:Stretch"], **SMALL_RUN_OPTIONS)
    assert [row.adversarial for row in run.records()] == [
        row["adversarial"] for row in read_results(stored / "new")
    ]


@pytest.mark.slow
def test_the_command_line_stops_on_another_language():
    arguments = ["--model", "victim", "--kit", "kit", "--no-judge"]
    assert "not English" in run_dala(
        "attack", *arguments, "--text", "Ein wirklich sehr schöner Film", code=2
    )
