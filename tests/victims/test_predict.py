"""`Victim.predict`, multi-label heads and abstention."""

import subprocess
import sys

import numpy as np
import pyarrow.parquet
import pytest
from helpers import write_rows
from servers import serve_handler

from textattack_dala.data import DataOptions
from textattack_dala.data.preview import Preview
from textattack_dala.defences.wrapping import wrap_victim
from textattack_dala.domain.errors import DalaError
from textattack_dala.edits.language import get_language
from textattack_dala.inference.predictions import NO_ANSWER, REFUSED
from textattack_dala.victims.factory import open_victim
from textattack_dala.victims.options import VictimOptions
from textattack_dala.victims.refusals import TolerantReader
from textattack_dala.victims.rows import open_examples

HEAD_SCORES = {"rude": (0.9, 0.7), "scary": (0.2, 0.6), "calm": (0.1, 0.3)}


def wrap_texts(*strings):
    return [(string,) for string in strings]


def open_model(model, sample=("good", "bad"), **options):
    options, preview = VictimOptions(**options), Preview(["text"], wrap_texts(*sample))
    victim = open_victim(model, options, lambda: preview, allow_multi_label=True)
    return wrap_victim(victim, options, get_language("en"))


def predict_heads(texts):
    scores = (HEAD_SCORES.get(text, (0.8, 0.8)) for text in texts)
    return [dict(zip(("insult", "threat"), row, strict=True)) for row in scores]


def predict_sentiment(texts):
    """Abstain on every text without a keyword, which includes the built-in probes."""
    scores = {"good": {"bad": 0.2, "good": 0.8}, "bad": {"bad": 0.7, "good": 0.3}}
    return list(map(scores.get, texts))


def test_none_is_an_abstention_in_predict_and_in_read():
    victim, texts = open_model(predict_sentiment), wrap_texts("good", "well", "bad")
    predictions = victim.predict(texts)
    assert predictions.classes.tolist() == victim.read(texts).predictions == [1, NO_ANSWER, 0]
    np.testing.assert_allclose(predictions.confidences, [0.8, np.nan, 0.7], rtol=1e-5)
    assert victim.predict(wrap_texts("well")).classes.tolist() == [NO_ANSWER]


def test_a_function_that_always_abstains_is_an_error():
    with pytest.raises(DalaError, match="gave no answer for any"):
        open_model(predict_sentiment, sample=["well"])


@pytest.mark.parametrize("has_scores", [False, True])
def test_the_abstain_label_is_no_prediction(has_scores):
    def predict(texts):
        labels = [text if text in ("good", "bad") else "Unsure" for text in texts]
        names = ("bad", "good", "Unsure")
        scores = [{name: 0.8 if name == label else 0.1 for name in names} for label in labels]
        return scores if has_scores else labels

    victim, texts = open_model(predict, abstain="unsure"), wrap_texts("good", "well", "bad")
    assert victim.predict(texts).classes.tolist() == [1, NO_ANSWER, 0]
    assert victim.read(texts).predictions == [1, NO_ANSWER, 0]
    assert victim.settings.abstain == "unsure"
    rows = [{"text": "good", "label": "good"}, {"text": "well", "label": "unsure"}]
    examples = open_examples(victim, rows, [victim.label_names], DataOptions())
    assert [row.label for row in examples] == [1, 2 if has_scores else None]


def test_a_server_abstains_with_a_label_in_place_of_scores():
    def answer(body, _):
        return [scores or "unsure" for scores in predict_sentiment(body["inputs"])]

    with serve_handler(answer) as url:
        predictions = open_model(url, abstain="unsure").predict(wrap_texts("x", "bad"))
    assert predictions.classes.tolist() == [NO_ANSWER, 0]


@pytest.mark.parametrize(("threshold", "classes"), [(None, [1, 1, 0]), (0.65, [1, 0, 0])])
def test_a_multi_label_head_gives_every_label(threshold, classes):
    victim = open_model(predict_heads, threshold=threshold)
    predictions, scores = (
        victim.predict(wrap_texts(*HEAD_SCORES)),
        np.array([*HEAD_SCORES.values()]),
    )
    assert victim.multi_label_names == ("insult", "threat")
    assert predictions.classes.tolist() == classes
    np.testing.assert_allclose(predictions.label_scores, scores, rtol=1e-5)
    np.testing.assert_allclose(predictions.probabilities[:, 1], scores.max(axis=1), rtol=1e-5)
    assert (predictions.label_decisions == (scores > (threshold or 0.5))).all()


def test_probabilities_are_not_shifted_by_the_threshold():
    victim = open_model(predict_heads, positive="threat", threshold=0.65)
    predictions = victim.predict(wrap_texts("rude", "scary"))
    assert (predictions.classes.tolist(), predictions.label_scores) == ([1, 0], None)
    np.testing.assert_allclose(predictions.probabilities, [[0.3, 0.7], [0.4, 0.6]], rtol=1e-5)


def test_a_threshold_needs_a_label_unless_the_head_is_multi_label():
    with pytest.raises(DalaError, match="--threshold needs --positive"):
        open_model(predict_sentiment, threshold=0.7)


@pytest.mark.parametrize(
    ("content", "labels", "vectors"),
    [
        (
            "text,Threat,insult\na b,0,1\nc d,0,0\ne f,,\n",
            [1, 0, None],
            [(1, 0), (0, 0), (None,) * 2],
        ),
        ("text,insult,threat\na b,0,\nc d,1,\n", [None, 1], [(0, None), (1, None)]),
        ("text,threat\na b,true\nc d,false\n", [1, 0], [(None, 1), (None, 0)]),
        ("test_case,label_gold\na b,hateful\nc d,non-hateful\n", [1, 0], [(), ()]),
        ("text,label\na b,0\nc d,1\n", [0, 1], [(), ()]),
        ("text\na b\nc d\n", [None, None], [(), ()]),
    ],
)
def test_labels_of_a_multi_label_head(tmp_path, content, labels, vectors):
    (path := tmp_path / "rows.csv").write_text(content)
    victim = open_model(predict_heads)
    examples = open_examples(victim, path, [victim.label_names], DataOptions())
    assert [row.label for row in examples] == labels
    assert [
        examples.get_label_vector(record) for _, record in examples.iterate_records()
    ] == vectors


@pytest.mark.parametrize(
    ("row", "message"),
    [({"threat": 0.4}, "must hold 0 or 1"), ({"label": "nice"}, "--label-map")],
)
def test_unclear_labels_of_a_multi_label_head_are_not_guessed(row, message):
    victim = open_model(predict_heads)
    with pytest.raises(DalaError, match=message):
        open_examples(victim, [{"text": "a"} | row], [victim.label_names], DataOptions())


def test_a_refused_text_affects_no_other():
    def predict(texts):
        return [] if "crash" in texts else predict_sentiment(texts)

    reader = TolerantReader(open_model(predict))
    predictions = reader.predict(wrap_texts("bad", "crash", "well", "good", "bad"))
    assert predictions.classes.tolist() == [0, REFUSED, NO_ANSWER, 1, 0]
    assert list(reader.errors) == [("crash",)]
    assert len(reader.predict([])) == 0


@pytest.mark.slow
def test_black_boxes_and_data_files_import_no_heavy_library(tmp_path):
    rows = [{"text": "a good film", "label": "good"}, {"text": "a bad film", "label": "bad"}]
    write_rows(tmp_path / "rows.jsonl", rows)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows.parquet")
    script = """
import sys
from textattack_dala.data import DataOptions
from textattack_dala.data.preview import Preview
from textattack_dala.defences.wrapping import wrap_victim
from textattack_dala.victims.factory import open_victim
from textattack_dala.victims.options import VictimOptions
from textattack_dala.victims.refusals import TolerantReader

for model, path, options in [
    (lambda texts: ["good"] * len(texts), "rows.jsonl", VictimOptions(abstain="unsure")),
    (sys.argv[1], "rows.parquet", VictimOptions()),
    ("chat", "rows.jsonl", VictimOptions(endpoint=sys.argv[1])),
]:
    preview = Preview.from_data(path, DataOptions(), ["bad", "good"])
    victim = wrap_victim(open_victim(model, options, lambda: preview), options, None)
    assert TolerantReader(victim).predict([("a",)]).classes.tolist() == [1]
assert not {"torch", "transformers", "datasets"} & sys.modules.keys()
"""

    def answer(body, _):
        if "messages" in body:
            return {"choices": [{"message": {"content": "good"}}]}
        return ["good"] * len(body["inputs"])

    with serve_handler(answer) as url:
        subprocess.run([sys.executable, "-c", script, url], cwd=tmp_path, check=True)
