"""`compare` on valid ASR within a number of edits, on abstentions, and behind a normaliser."""

import pytest
from synthetic_runs import EDITS, build_record, write_synthetic_run

from textattack_dala.domain.record import build_stored_edits
from textattack_dala.evaluation.regression.compare import compare


def write_run(path, outcome, abstention_count=0, **settings):
    records = [build_record(index, outcome, label=index % 2) for index in range(40)]
    for record in records[:abstention_count]:
        record.abstention_edits = build_stored_edits([EDITS["typo"]], ["text"])
    return write_synthetic_run(path, records, **settings)


def test_one_edit_separates_runs_with_equal_valid_asr(tmp_path):
    strong, weak = write_run(tmp_path / "a", "typo+phrase"), write_run(tmp_path / "b", "typo")
    comparison = compare(strong, weak, fail_above={"valid_asr_edits.1": 0.5})
    names = "valid_asr", "valid_asr_edits.1", "valid_asr_edits.2", "valid_asr_queries.10"
    assert [comparison.changes[name].difference for name in names] == [0, 1, 0, 0]
    assert "valid_asr_edits.1 changed by +100.0" in comparison.gate_failure
    assert not any("circular" in note for note in comparison.notes)


@pytest.mark.parametrize(
    ("limits", "is_passed"),
    [
        (0.24, False),
        (0.25, True),
        ({"": 0, "abstention": 0.25}, True),
        ({"abstention": 0.2}, False),
    ],
)
def test_new_abstentions_count_against_the_gate(tmp_path, limits, is_passed):
    before, after = write_run(tmp_path / "a", "held", 2), write_run(tmp_path / "b", "held", 12)
    assert (compare(before, after, fail_above=limits).gate_failure is None) == is_passed


def test_an_abstention_is_no_fix(tmp_path):
    before, after = write_run(tmp_path / "a", "typo"), write_run(tmp_path / "b", "held", 12)
    assert compare(before, after).moves["fixed"] == 28


@pytest.mark.parametrize("defence", ["normalise", "corrects_typos"])
def test_a_normaliser_makes_the_typo_result_circular(tmp_path, defence):
    before = write_run(tmp_path / "a", "typo")
    after = write_run(tmp_path / "b", "held", victim={defence: True})
    assert any(f"typo are circular in {after}:" in note for note in compare(before, after).notes)
