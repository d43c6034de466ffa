import pytest

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Document
from textattack_dala.validity.guard import Guard
from textattack_dala.validity.guard_config import GuardConfig

pytestmark = pytest.mark.slow


def build_case(text, old, new, kind):
    start = text.index(old)
    return Document((text,)), Edit(0, start, start + len(old), new, kind)


def test_a_synonym_must_be_fluent_and_needs_no_entailment_model():
    cases = [
        build_case("The film is a tired remake.", "film", "movie", "synonym"),
        build_case("The story is interesting.", "interesting", "far from dull", "synonym"),
        build_case("The movie does a good job of it.", "job", "position", "synonym"),
        build_case("I do not give a damn.", "give", "grant", "synonym"),
    ]
    assert Guard("no-such-guard").check_edits(cases[:3]) == [True, True, False]
    strict_guard = Guard("no-such-guard", config=GuardConfig(max_synonym_surprisal=7))
    assert strict_guard.check_edits(cases) == [True, True, False, False]


def test_a_paraphrase_must_also_keep_the_meaning():
    text = "The plot is obvious, but the acting is good."
    verdicts = {
        ("obvious", "easy to predict"): True,
        ("but", "yet"): True,
        ("good", "bad"): False,
        ("acting", "music"): False,
        ("the acting is", "is acting the the"): False,
    }
    cases = [build_case(text, old, new, "paraphrase") for old, new in verdicts]
    assert Guard().check_edits(cases) == list(verdicts.values())


def test_a_foreign_paraphrase_is_left_to_the_judge():
    edit = Edit(0, 5, 7, "精彩", "paraphrase")
    assert Guard().check_edits([(Document(("这部电影很好看。",)), edit)]) == [True]
