import json

import pytest
from helpers import write_rows

from textattack_dala import api
from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.errors import DalaError
from textattack_dala.edits.paraphrase_file import Paraphrases


def load_paraphrases(tmp_path, *rows):
    path = tmp_path / "paraphrases.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Paraphrases.load(path)


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("start the art show", "art", "craft", ["start the craft show"]),
        ("good, so good", "good", "fine", ["fine, so good", "good, so fine"]),
        ("it didn't work", "n't", " not", ["it did not work"]),
        ("这部电影很好看", "好看", "精彩", ["这部电影很精彩"]),
        ("a film", "movie", "picture", []),
    ],
)
def test_a_substitution_applies_to_whole_words(tmp_path, text, old, new, expected):
    paraphrases = load_paraphrases(tmp_path, {"text": text, "substitutions": [[old, new]]})
    assert [apply_edits((text,), [edit])[0] for edit in paraphrases.list_edits((text,))] == expected


def test_context_is_trimmed_from_a_replacement_but_not_from_an_insertion(tmp_path):
    text = "a good film"
    pairs = [["a good film", "a fine film"], ["good", "really good"]]
    edits = load_paraphrases(tmp_path, {"text": text, "substitutions": pairs}).list_edits((text,))
    assert [(edit.removed((text,)), edit.replacement) for edit in edits] == [
        ("good", "fine"),
        ("good", "really good"),
    ]


def test_rows_merge_across_white_space_key_case_and_pairs(tmp_path):
    paraphrases = load_paraphrases(
        tmp_path,
        {"Text": " a  film", "Substitutions": [["film", "movie"]]},
        {"text": ["a film", "a big dog"], "substitutions": [["big", "large"], ["film", "flick"]]},
    )
    edits = paraphrases.list_edits(("a big dog", "a film "))
    assert [(edit.column, edit.replacement) for edit in edits] == [
        (0, "large"),
        (1, "movie"),
        (1, "flick"),
    ]


@pytest.mark.parametrize(
    "row",
    [
        {"text": "a film", "label": 1},
        {"text": 3, "substitutions": []},
        {"text": "a film", "substitutions": [["", "x"]]},
        {"text": "a film", "substitutions": [["film"]]},
        {"text": "a film", "substitutions": ["ab"]},
    ],
)
def test_a_malformed_row_is_named(tmp_path, row):
    with pytest.raises(DalaError, match="row 2"):
        load_paraphrases(tmp_path, {"text": "a dog", "substitutions": []}, row)


def classify_review(texts):
    return [[0.1, 0.9] if "interesting" in text else [0.9, 0.1] for text in texts]


def attack_reviews(**arguments):
    rows = [
        {"text": "The story is interesting.", "label": 1},
        {"text": "The story is boring.", "label": 0},
    ]
    grading = api.Grading(no_judge=True, label_names=["negative", "positive"])
    return api.attack(classify_review, rows, grading=grading, **arguments)


def test_an_attack_refuses_a_missing_or_unrelated_file(tmp_path):
    with pytest.raises(DalaError, match="need --paraphrases"):
        attack_reviews(edits=["paraphrase"])
    write_rows(tmp_path / "other.jsonl", [{"text": "a film", "substitutions": []}])
    with pytest.raises(DalaError, match="no line for any"):
        attack_reviews(paraphrases=tmp_path / "other.jsonl")


@pytest.mark.slow
def test_an_attack_uses_the_file_and_does_not_resume_with_another(tmp_path):
    path, text = tmp_path / "paraphrases.jsonl", "The story is interesting."
    write_rows(path, [{"text": text, "substitutions": [["interesting", "engaging"]]}])
    arguments = {"edits": ["paraphrase"], "paraphrases": path, "out": tmp_path / "run"}
    first, second = attack_reviews(**arguments).records()
    assert first.get_text("adversarial") == ("The story is engaging.",)
    assert second.status != "succeeded"
    write_rows(path, [{"text": text, "substitutions": [["interesting", "absorbing"]]}])
    with pytest.raises(DalaError, match="Cannot resume: `paraphrases`"):
        attack_reviews(**arguments)
