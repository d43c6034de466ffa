"""Headers that name a label column after a class, such as `text,toxic`."""

import csv

import openpyxl
import pytest
from helpers import read_results, run_dala, save_tiny_model

from textattack_dala.data import DataOptions, Examples
from textattack_dala.data.examples import LabelHints
from textattack_dala.data.layout import Layout
from textattack_dala.domain.errors import DalaError

CLASS_NAMES = ["not toxic", "toxic"]
ROWS = [("The parcel came early.", 0), ("What an idiot you are.", 1), ("Call me at noon.", 0)]
VICTIMS = """
def score(texts):
    return [0.9 if "idiot" in text else 0.1 for text in texts]

def score_classes(texts):
    return [{"toxic": value, "clean": 1 - value} for value in score(texts)]

def score_labels(texts):
    return [{"insult": value, "toxic": value, "threat": 0.3} for value in score(texts)]
"""


def write_table(path, rows):
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows(rows)
    return path


def read_rows(path, class_names=CLASS_NAMES, **options):
    examples = Examples.open_source(
        path, [class_names], DataOptions(**options), label_hints=LabelHints("toxic")
    )
    return [(*row.text, row.label) for row in examples]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@pytest.mark.parametrize(
    "header", ["text,toxic", "Toxic,Text", "id,insult,comment_text,toxic,threat", "post,toxic"]
)
def test_header_is_not_a_row(tmp_path, suffix, header):
    columns = header.split(",")
    rows = [columns]
    for index, (text, label) in enumerate(ROWS):
        values = {"toxic": label, "insult": 1 - label, "threat": 0, "id": index}
        rows.append([values.get(column.lower(), text) for column in columns])
    assert read_rows(write_table(tmp_path / f"rows{suffix}", rows)) == ROWS


def test_header_below_a_title_with_class_names_as_values(tmp_path):
    body = [(text, CLASS_NAMES[label]) for text, label in ROWS]
    path = write_table(tmp_path / "rows.csv", [["Export"], [], ["text", "toxic"], *body])
    assert read_rows(path) == ROWS


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@pytest.mark.parametrize("first_text", ["idiot", "you idiot", "You are such an idiot."])
def test_headerless_file_loses_no_row(tmp_path, suffix, first_text):
    expected = [(first_text, 1), *ROWS]
    rows = [(text, CLASS_NAMES[label]) for text, label in expected]
    assert read_rows(write_table(tmp_path / f"rows{suffix}", rows)) == expected


@pytest.mark.parametrize("first_text", ["you idiot", "Idiot!"])
def test_ambiguous_first_row_requires_the_header_option(tmp_path, first_text):
    path = write_table(tmp_path / "rows.csv", [(first_text, "toxic"), *ROWS])
    with pytest.raises(DalaError, match="--header or --no-header"):
        read_rows(path)
    assert read_rows(path, layout=Layout(header=False)) == [(first_text, 1), *ROWS]
    assert read_rows(path, layout=Layout(header=True)) == ROWS


def test_one_denotes_the_class_that_names_the_column(tmp_path):
    path = write_table(tmp_path / "rows.csv", [("text", "toxic"), *ROWS])
    assert read_rows(path, ["toxic", "clean"]) == [(text, 1 - label) for text, label in ROWS]
    assert read_rows(path, ["toxic", "clean"], label_map={"0": "0", "1": "1"}) == ROWS


@pytest.mark.slow
def test_attack_on_a_transformers_victim_reads_every_row_and_label(tmp_path):
    head = {"id2label": {0: "toxic", 1: "insult"}, "problem_type": "multi_label_classification"}
    rows = [("insult", "text", "toxic"), *((1 - label, text, label) for text, label in ROWS)]
    run_dala(
        *("attack", "--model", save_tiny_model(tmp_path / "model", "bert", **head)),
        *("--data", write_table(tmp_path / "rows.xlsx", rows), "--out", tmp_path / "run"),
        *("--positive", "toxic", "--edits", "typo", "--no-judge", "--query-budget", 5),
    )
    records = read_results(tmp_path / "run")
    assert [(record["original"]["text"], record["label"]) for record in records] == ROWS


@pytest.mark.parametrize("function", ["score", "score_classes", "score_labels"])
def test_attack_on_a_black_box_reads_every_row_and_label(tmp_path, function):
    (tmp_path / "victims.py").write_text(VICTIMS)
    path = write_table(tmp_path / "rows.csv", [("text", "toxic"), *ROWS])
    run_dala(
        *("attack", "--model", f"{tmp_path}/victims.py:{function}", "--positive", "toxic"),
        *("--data", path, "--out", tmp_path / "run", "--edits", "typo", "--no-judge"),
        *("--query-budget", 5),
    )
    records = read_results(tmp_path / "run")
    assert [record["original"] for record in records] == [{"text": text} for text, _ in ROWS]
    assert all(record["label"] == record["prediction"] for record in records)
