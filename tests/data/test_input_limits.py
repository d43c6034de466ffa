import gzip
import json
import tracemalloc
import zipfile

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from textattack_dala.data import Examples, limits, spreadsheets
from textattack_dala.domain import json_parsing
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import read_json

CSV = b"text,label\na fine film,1\n"
JSON_LINE = b'{"text": "a fine film", "label": 1}\n'


def read_rows(path):
    return [(*row.text, row.label) for row in Examples.open_source(path, [["bad", "good"]])]


def write_gzip(path, prefix, unit, megabyte_count):
    member = gzip.compress(unit * (10**6 // len(unit)))
    path.write_bytes(gzip.compress(prefix) + member * megabyte_count)
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "prefix", "unit", "megabyte_count", "message"),
    [
        ("a.csv.gz", CSV, b"a fine film,1\n", 1400, "decompresses to more than 256 MiB"),
        ("a.csv.gz", CSV, b"a", 200, "line 3: the row exceeds 16,000,000 characters"),
        ("a.csv.gz", CSV, b'"' + b"a" * 999 + b'\n",', 200, "row exceeds 16,000,000 characters"),
        ("a.csv.gz", CSV, b",", 1, "more than 100,000 columns"),
        ("a.jsonl.gz", JSON_LINE * 2, b"a", 200, "line 3: the row exceeds"),
        ("a.json.gz", b"[", b"{},", 200, "20,000,000 commas and opening brackets"),
    ],
    ids=["ratio", "csv-line", "quoted-newlines", "columns", "json-line", "json-array"],
)
def test_gzip_is_refused_in_bounded_memory(tmp_path, name, prefix, unit, megabyte_count, message):
    path = write_gzip(tmp_path / name, prefix, unit, megabyte_count)
    tracemalloc.start()
    try:
        with pytest.raises(DalaError, match=message):
            read_rows(path)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("name", "content"), [("a.csv", CSV), ("a.jsonl", JSON_LINE)])
def test_blank_line_limit(tmp_path, monkeypatch, name, content):
    monkeypatch.setattr(limits, "MAX_BLANK_LINE_COUNT", 100)
    path = tmp_path / name
    path.write_bytes((content + b"\n\n") * 300 + b"\n" * 100)
    assert read_rows(path) == [("a fine film", 1)] * 300
    path.write_bytes((content + b"\n" * 50) * 300)
    with pytest.raises(DalaError, match="more than 100 blank lines"):
        read_rows(path)


@pytest.mark.parametrize("depth", [101, 5000, 1_000_000])
def test_json_depth_limit(tmp_path, depth):
    nested = b'{"text": "a", "label": ' + b"[" * (depth - 1) + b"1" + b"]" * (depth - 1) + b"}\n"
    path = tmp_path / "a.json"
    path.write_bytes(JSON_LINE + nested)
    with pytest.raises(DalaError, match="line 2: JSON nesting depth exceeds 100"):
        read_rows(path)
    path.write_bytes(nested)
    for read_file in (read_rows, read_json):
        with pytest.raises(DalaError, match=r"a\.json.*JSON nesting depth exceeds 100"):
            read_file(path)


def test_json_at_the_depth_limit_is_read(tmp_path):
    text = '{"a": ' * 100 + json.dumps("[" * 500) + "}" * 100
    (tmp_path / "a.json").write_text(text)
    assert read_json(tmp_path / "a.json") == json.loads(text)


def test_json_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(json_parsing, "MAX_JSON_CHARACTERS", 30)
    (tmp_path / "a.json").write_bytes(JSON_LINE)
    for read_file in (read_rows, read_json):
        with pytest.raises(DalaError, match="exceeds 30 characters"):
            read_file(tmp_path / "a.json")


def test_compression_ratio_applies_to_workbooks_parquet_and_directories(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MIN_CHECKED_SIZE", 2**20)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2**21)
    table = pyarrow.table({"text": ["a" * 2**21]})
    parquet.write_table(table, tmp_path / "a.parquet", compression="zstd")
    (tmp_path / "splits").mkdir()
    for split in ("train", "test"):
        write_gzip(tmp_path / f"splits/{split}.csv.gz", CSV, b"a", 2)
    for name in ("a.xlsx", "a.parquet", "splits"):
        with pytest.raises(DalaError, match="more than 100 times its size"):
            read_rows(tmp_path / name)


@pytest.mark.slow
def test_workbook_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "BASE_MEMORY_LIMIT", 100 * 2**20)
    workbook = openpyxl.Workbook()
    workbook.active["B2"], workbook.active["C2"] = "a fine film", 1
    workbook.save(tmp_path / "a.xlsx")
    examples = Examples.open_source(tmp_path / "a.xlsx", [["bad", "good"]])
    assert list(examples.table.rows()) == [{"1": "a fine film", "2": "1"}]
    workbook.active["Z1000000"] = "x"
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(DalaError, match="more than 100 MiB of memory"):
        read_rows(tmp_path / "a.xlsx")
