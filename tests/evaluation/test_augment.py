"""`augment`, and the label spellings of `export`."""

import csv
import json
import subprocess
import sys
from collections import Counter

import openpyxl
import pyarrow.parquet
import pytest
from planted_bugs import CLASSES, build_rows, build_victim, has_typo
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from textattack_dala import DalaError, api

EYES = "\N{EYES}"
TEST_ROWS, TRAINING_ROWS = build_rows(30), build_rows(40, seed=1)
SPELLINGS = {"billing": "Billing Team", "shipping": "-2"}


@pytest.fixture(scope="module")
def emoji_scan(tmp_path_factory):
    victim = build_victim(lambda text: EYES in text)
    directory = tmp_path_factory.mktemp("scan")
    return api.scan(victim, TEST_ROWS, out=directory, perturbations="emoji").directory


@pytest.fixture(scope="module")
def typo_scan(tmp_path_factory):
    victim = build_victim(lambda text: has_typo(text, "refund"))
    directory = tmp_path_factory.mktemp("scan")
    return api.scan(victim, TEST_ROWS, out=directory, perturbations="typo").directory


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_csv(path, rows, encoding="utf-8", **options):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def read_csv(path, encoding="utf-8", **options):
    with path.open(encoding=encoding, newline="") as file:
        return list(csv.reader(file, **options))


def test_a_rule_is_applied_to_the_same_share_of_every_class(emoji_scan, tmp_path):
    rows = [row for index, row in enumerate(TRAINING_ROWS) if index % 4 != 1]
    counts = api.augment(emoji_scan, rows, tmp_path / "new.jsonl")
    new_rows = read_json_lines(tmp_path / "new.jsonl")
    assert counts.row_count == len(new_rows)
    assert Counter(row["label"] for row in new_rows if EYES in row["text"]) == {
        "billing": 20,
        "shipping": 10,
    }


@pytest.mark.parametrize(
    ("name", "delimiter", "encoding", "has_header"),
    [
        ("a.csv", ";", "utf-8-sig", True),
        ("a.tsv", "\t", "utf-8", True),
        ("a", "\t", "utf-8", False),
    ],
)
def test_a_delimited_file_keeps_its_layout_columns_and_labels(
    emoji_scan, tmp_path, name, delimiter, encoding, has_header
):
    header = [["id", "label", "text"]] * has_header
    spellings = SPELLINGS if has_header else {name: name for name in CLASSES}
    rows = [[str(i), spellings[row["label"]], row["text"]] for i, row in enumerate(TRAINING_ROWS)]
    train = write_csv(tmp_path / name, header + rows, encoding, delimiter=delimiter)
    api.augment(emoji_scan, train, out := tmp_path / f"new-{name}")
    new_rows = read_csv(out, encoding, delimiter=delimiter)
    assert out.read_bytes()[:3] == train.read_bytes()[:3]
    assert new_rows[:has_header] == header
    assert len(new_rows) > len(rows)
    for row_id, label, text in new_rows[has_header:]:
        assert label == rows[int(row_id)][1]
        assert rows[int(row_id)][2] in text != rows[int(row_id)][2]


def test_parquet_keeps_its_column_types(emoji_scan, tmp_path):
    schema = pyarrow.schema([("text", "large_string"), ("label", "int8"), ("weight", "float32")])
    rows = [row | {"label": CLASSES.index(row["label"]), "weight": None} for row in TRAINING_ROWS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, schema), tmp_path / "a.parquet")
    api.augment(emoji_scan, tmp_path / "a.parquet", tmp_path / "new.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "new.parquet").schema == schema


def test_text_cannot_run_as_a_formula(emoji_scan, tmp_path):
    rows = [{"text": "=SUM(A1) is the late invoice", "label": "billing", "note": "@risk"}]
    api.augment(emoji_scan, rows, tmp_path / "new.csv", copies=1)
    expected_text = f"=SUM(A1) is the late invoice {EYES}"
    assert read_csv(tmp_path / "new.csv")[1] == [f"'{expected_text}", "billing", "'@risk"]
    api.augment(emoji_scan, rows, tmp_path / "new.xlsx", copies=1)
    cell = openpyxl.load_workbook(tmp_path / "new.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == (expected_text, "s")


def test_rows_that_the_encoding_cannot_hold_are_an_error_if_none_is_left(emoji_scan, tmp_path):
    rows = [["text", "label"], *(row.values() for row in TRAINING_ROWS)]
    train = write_csv(tmp_path / "a.csv", rows, "cp1252")
    options = api.DataOptions(layout=api.Layout("cp1252"))
    with pytest.raises(DalaError, match="encoding"):
        api.augment(emoji_scan, train, tmp_path / "new.csv", rows=options)
    assert list(tmp_path.iterdir()) == [train]


def test_no_test_row_is_copied(emoji_scan, tmp_path):
    leaked_rows = [row | {"text": row["text"].upper() + " !"} for row in TEST_ROWS]
    counts = api.augment(emoji_scan, TRAINING_ROWS + leaked_rows, tmp_path / "new.jsonl")
    assert (counts.training_row_count, counts.test_row_count) == (40, 30)
    assert all("#2" in row["text"] for row in read_json_lines(tmp_path / "new.jsonl"))
    with pytest.raises(DalaError, match="that the run tested"):
        api.augment(emoji_scan, TEST_ROWS, tmp_path / "other.jsonl")


def test_an_input_is_never_overwritten(emoji_scan, tmp_path):
    train, link, other = tmp_path / "a.jsonl", tmp_path / "link.jsonl", tmp_path / "other.jsonl"
    train.write_text("\n".join(map(json.dumps, TRAINING_ROWS)))
    link.symlink_to(train)
    other.write_text("kept")
    for out, overwrite in [
        (train, True),
        (link, True),
        (emoji_scan / "results.jsonl", True),
        (other, False),
    ]:
        content = out.read_bytes()
        with pytest.raises(DalaError, match=r"Choose another file|--overwrite"):
            api.augment(emoji_scan, train, out, overwrite=overwrite)
        assert out.read_bytes() == content


def test_a_run_without_flips_is_refused(tmp_path):
    api.scan(build_victim(lambda _: False), TEST_ROWS, out=tmp_path / "run", perturbations="emoji")
    with pytest.raises(DalaError, match="nothing to write"):
        api.augment(tmp_path / "run", TRAINING_ROWS, tmp_path / "new.csv")


def test_typos_go_to_the_deciding_words_and_a_word_model_learns_them(typo_scan, tmp_path):
    keywords = {"billing": "invoice", "shipping": "parcel"}
    rows = [
        {"text": f"{opening} about {keyword} {ending}", "label": label}
        for label, keyword in keywords.items()
        for opening in ("question", "message", "complaint", "asking")
        for ending in ("today", "again", "please")
    ]
    api.augment(typo_scan, rows, tmp_path / "new.jsonl")
    api.augment(typo_scan, rows, tmp_path / "again.jsonl")
    new_rows = read_json_lines(tmp_path / "new.jsonl")
    assert new_rows == read_json_lines(tmp_path / "again.jsonl")
    keyword_typo_count = sum(keywords[row["label"]] not in row["text"].split() for row in new_rows)
    assert keyword_typo_count > 0.9 * len(new_rows)

    def count_correct(training_rows):
        model = make_pipeline(TfidfVectorizer(), LinearSVC())
        model.fit(*zip(*(row.values() for row in training_rows), strict=True))
        typos = ["invoce", "invice", "nvoice", "parcl", "pacel", "arcel"]
        return sum(model.predict(typos) == ["billing"] * 3 + ["shipping"] * 3)

    assert (count_correct(rows), count_correct(rows + new_rows)) == (3, 6)


@pytest.mark.slow
def test_the_command_imports_no_torch(emoji_scan, tmp_path):
    train = write_csv(tmp_path / "a.csv", [["text", "label"], *map(dict.values, TRAINING_ROWS)])
    arguments = ["augment", emoji_scan, "--train", train, "--out", tmp_path / "new.csv"]
    command = [sys.executable, "-X", "importtime", "-m", "textattack_dala", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"Wrote {len(read_csv(tmp_path / 'new.csv')) - 1} rows" in result.stdout
    assert " torch\n" not in result.stderr


@pytest.mark.slow
def test_an_attack_is_augmented_and_exported_in_the_spellings_of_its_data(tmp_path):
    spellings = ("1", "2", "5")
    rows = [
        [row["text"], "5" if index % 2 else spellings[index // 2 % 2]]
        for index, row in enumerate(TEST_ROWS[:12])
    ]
    data = write_csv(tmp_path / "test.csv", [["text", "stars"], *rows])
    label_map = {"1": "billing", "2": "billing", "5": "shipping"}
    options = api.DataOptions(label_column="stars", label_map=label_map)
    victim = build_victim(lambda text: EYES in text)
    api.attack(victim, data, out=tmp_path / "run", edits=["emoji"], rows=options)

    api.export(tmp_path / "run", tmp_path / "findings.jsonl")
    assert read_json_lines(tmp_path / "findings.jsonl") == [
        {"text": f"{text} {EYES}", "stars": int(stars)} for text, stars in rows[::2]
    ]
    api.augment(tmp_path / "run", TRAINING_ROWS, tmp_path / "new.jsonl")
    new_rows = read_json_lines(tmp_path / "new.jsonl")
    assert sum(EYES in row["text"] for row in new_rows) == len(TRAINING_ROWS)
