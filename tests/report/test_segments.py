import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textattack_dala.report.segments import diff_column, limit_segments

TEXTS = st.text("aB ,\n\u200b", max_size=14)


@settings(derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_a_diff_holds_both_texts(old, new):
    segments = diff_column(old, new)
    for side, text in enumerate((old, new)):
        assert "".join(part if isinstance(part, str) else part[side] for part in segments) == text


@pytest.mark.parametrize(
    ("old", "new", "expected_edits"),
    [
        (
            "a fine film , I say",
            "A FINE FILM , I SAY",
            [["a fine film , I say", "A FINE FILM , I SAY"]],
        ),
        (
            "Ann walked to work with Bo",
            "ann walked to work with bo",
            [["Ann", "ann"], ["Bo", "bo"]],
        ),
        ("the end", "the start of it. the end", [["", "the start of it. "]]),
        ("a film", "a  film", [["", " "]]),
    ],
)
def test_a_diff_marks_words_or_one_passage(old, new, expected_edits):
    assert [part for part in diff_column(old, new) if isinstance(part, list)] == expected_edits


def test_a_long_text_keeps_its_first_edits_within_the_limit():
    limited = limit_segments(["x" * 9000, ["old", "y" * 9000]] * 500, 800)
    assert limited[1][0] == "old"
    assert len(str(limited)) < 1500
