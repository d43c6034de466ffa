import csv
import gzip
import json
from contextlib import nullcontext

import datasets
import openpyxl
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textattack_dala.data import DataOptions, Examples
from textattack_dala.data.checks import check_label_order, resolve_label_names
from textattack_dala.data.layout import Layout
from textattack_dala.domain.errors import DalaError

NAMES = [["NEGATIVE", "POSITIVE"]]
ROWS = [("a fine, warm film", 1), ("NA", 0), ("null", 1), ("007", 0)]
BODY = '"a fine, warm film",1\nNA,0\nnull,1\n007,0\n'
OBJECTS = [{"text": text, "label": label} for text, label in ROWS]
FRAME = pandas.DataFrame(OBJECTS)
LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)


def open_examples(path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    layout = Layout(**{key: options.pop(key) for key in options.keys() & vars(Layout())})
    return Examples.open_source(str(path), NAMES, DataOptions(**options, layout=layout))


def read_rows(path, content=None, **options):
    return [(*row.text, row.label) for row in open_examples(path, content, **options)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,label\n" + BODY),
        ("a.CSV", "\ufeff Text , LABEL\r\n" + BODY.replace("\n", "\r\n")),
        ("a.csv", "My reviews, from May\n,\n\ntext,label\n" + BODY + ",\n\n"),
        ("a.csv", "sep=;\ntext;label\na fine, warm film;1,0\nNA;0\nnull;1\n007;0"),
        ("a.csv", "label|review\nPositive|a fine, warm film\nnegative|NA\n1.00e+00|null\n 0 |007"),
        ("a.tsv", "id\ttext\tlabel\n0\ta fine, warm film\t1\n1\tNA\t0\n2\tnull\t1\n3\t007\t0\n"),
        ("a.jsonl", "\n" + LINES.replace("\n", "\n\n")),
        ("a.json", LINES),
        ("a.json", json.dumps(OBJECTS, indent=1)),
        ("a.json", json.dumps({"version": 1, "data": OBJECTS})),
        *(
            ("a.json", FRAME.to_json(orient=shape))
            for shape in ("columns", "index", "split", "table")
        ),
        ("a.json", json.dumps(FRAME.to_dict("list"))),
        ("a.csv", BODY),
        ("a.csv.gz", gzip.compress(f"text,label\n{BODY}".encode())),
        ("a.jsonl.gz", gzip.compress(LINES.encode())),
        ("rows", LINES),
        ("rows", "".join(f"{NAMES[0][label]}\t{text}\n" for text, label in ROWS)),
        ("a.txt", "text,label\n" + BODY),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_common_file_layouts(tmp_path, name, content):
    options = {"text_columns": ["1"]} if content == BODY else {}
    options = {"text_columns": ["2"]} if content[:8] == "POSITIVE" else options
    assert read_rows(tmp_path / name, content, **options) == ROWS


@pytest.mark.parametrize(
    "texts",
    [
        ["Good fun.", "So dull.", "Still, it drags.", "Oh, what a treat.", "Yes, I want a refund."],
        ["A sweet film.", "Long, and slow", 'He said "go', '"Stay" she said', "review"],
        ["It is long, but it is good.", "It is short, and it is bad."],
    ],
)
def test_a_text_file_is_one_text_per_line(tmp_path, texts):
    assert read_rows(tmp_path / "a.txt", "\n".join(texts)) == [(text, None) for text in texts]


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(
    "texts",
    [["super film", "poor show", "very weak plot"], ["A fine old film", "Text", "Far too long"]],
)
def test_no_row_of_a_headerless_file_is_parsed_as_a_header(tmp_path, name, texts):
    rows = list(zip(texts, (1, 0, 0), strict=True))
    content = "".join(f"{text},{NAMES[0][label].lower()}\n" for text, label in rows)
    assert read_rows(tmp_path / name, content) == rows


def test_a_first_row_with_no_label_is_neither_a_title_nor_a_header(tmp_path):
    later_rows = "very weak plot,0\nsuper film,1\n"
    assert read_rows(tmp_path / "a.csv", f"so so,\n{later_rows}")[0] == ("so so", None)
    assert len(read_rows(tmp_path / "a.csv", f"My notes,\nWhat was said,Mood\n{later_rows}")) == 2
    assert len(read_rows(tmp_path / "a.csv", f"My notes,\n,\n{later_rows}")) == 2
    for label in ("NaN", "n/a", "#REF!"):
        with pytest.raises(DalaError, match="--header or --no-header"):
            read_rows(tmp_path / "a.csv", f"so so,{label}\n{later_rows}")


def test_a_header_is_detected_when_a_text_repeats_it(tmp_path):
    assert read_rows(tmp_path / "a.csv", "Row no.,text,label\n1,text,1\n2,b,0") == [
        ("text", 1),
        ("b", 0),
    ]


def test_unpaired_quotation_marks_merge_no_rows(tmp_path):
    rows = [('"Superb said one', 0), ("Good fun", 1), ('Lost on a 9"', 0), ("Fine", 1)]

    def format_content(separator):
        return "".join(f"{text}{separator}{label}\n" for text, label in [("text", "label"), *rows])

    assert read_rows(tmp_path / "a.tsv", format_content("\t")) == rows
    with pytest.raises(DalaError, match="--quotes or --no-quotes"):
        read_rows(tmp_path / "a.csv", format_content(","))
    assert read_rows(tmp_path / "a.csv", quotes=False) == rows
    assert len(read_rows(tmp_path / "a.csv", quotes=True)) == 2


def test_options_resolve_an_ambiguous_layout(tmp_path):
    texts = [("so good", None), ("very bad", None)]
    assert read_rows(tmp_path / "a.csv", "so good\nvery bad\n", header=False) == texts
    assert read_rows(tmp_path / "a.csv", header=True) == texts[1:]
    lines = "so good,yes\nvery bad,no\n"
    assert read_rows(tmp_path / "a.txt", lines, separator="none")[0] == ("so good,yes", None)
    options = {"separator": ",", "label_map": {"yes": "1", "no": "0"}}
    assert read_rows(tmp_path / "a.txt", **options) == [("so good", 1), ("very bad", 0)]
    for encoding in ("cp1252", "utf-16"):
        content = "text,label\ncafé,1\n".encode(encoding)
        assert read_rows(tmp_path / "a.csv", content, encoding=encoding) == [("café", 1)]


def test_quoted_texts_of_several_lines_in_one_column(tmp_path):
    assert read_rows(tmp_path / "a.csv", 'text\n"one\ntwo"\nthree\n') == [
        ("one\ntwo", None),
        ("three", None),
    ]


@pytest.mark.slow
def test_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["My reviews"], [], ["Text", "Label"], *ROWS]:
        workbook.active.append(row)
    notes = workbook.create_sheet("Notes")
    workbook.save(tmp_path / "a.xlsx")
    assert read_rows(tmp_path / "a.xlsx") == ROWS
    notes.append(["From May"])
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(DalaError, match=r"Sheet, Notes.*--sheet"):
        read_rows(tmp_path / "a.xlsx")
    assert read_rows(tmp_path / "a.xlsx", sheet="Sheet") == ROWS


@pytest.mark.slow
def test_directories(tmp_path):
    table = datasets.Dataset.from_list(OBJECTS)
    table.save_to_disk(tmp_path / "one")
    datasets.DatasetDict(train=table.select([0]), test=table).save_to_disk(tmp_path / "two")
    for name, content in {
        "csv/test.csv": f"text,label\n{BODY}",
        "csv/train.csv": "text,label\nother,1\n",
        "txt/test/pos/1.txt": "a",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert (
        read_rows(tmp_path / "one")
        == read_rows(tmp_path / "two")
        == read_rows(tmp_path / "csv")
        == ROWS
    )
    with pytest.raises(DalaError, match="directory of text files"):
        read_rows(tmp_path / "txt")


@pytest.mark.parametrize(
    ("labels", "is_class"),
    [([1, -1] * 5, True), ([0, 1, *[-1] * 8], True), ([0, 1, -1], False), ([-1] * 5, False)],
)
def test_minus_one_is_not_skipped_where_it_looks_like_a_class(tmp_path, labels, is_class):
    content = "text,label\n" + "".join(f"a film,{label}\n" for label in labels)
    with pytest.raises(DalaError, match="--label-map") if is_class else nullcontext():
        open_examples(tmp_path / "a.csv", content, count=1).check_unlabelled_marker()
    assert read_rows(tmp_path / "a.csv", label_map={"-1": "0"})[-1] == ("a film", 0)


def test_the_description_names_the_columns_and_the_first_row(tmp_path):
    description = open_examples(tmp_path / "a.csv", "text,label\n" + BODY).format_description()
    assert "4 rows" in description
    assert "text from 'text', labels from 'label'" in description
    assert "'a fine, warm film' (POSITIVE)" in description


def test_glue_layouts(tmp_path):
    headerless = (
        'x1\t1\t\tThe cat sat down.\nx1\t0\t*\t"Down sat, cat the.\nx2\t1\t\tIt "rained" on.'
    )
    assert read_rows(tmp_path / "cola.tsv", headerless) == [
        ("The cat sat down.", 1),
        ('"Down sat, cat the.', 0),
        ('It "rained" on.', 1),
    ]
    pairs = "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n"
    pairs += '1\t7\t8\t" Go\tGo " on\n0\t9\t3\t" No\tYes\n'
    assert read_rows(tmp_path / "mrpc.tsv", pairs) == [
        ('" Go', 'Go " on', 1),
        ('" No', "Yes", 0),
    ]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(st.text('ab ,;|\t"\n\r', max_size=12), min_size=1, max_size=6), st.sampled_from(",;\t")
)
def test_csv_writer_output_round_trips(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    rows = [(text, index % 2) for index, text in enumerate(texts)]
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("text", "label"), *rows])
    assert read_rows(path) == rows


def test_parquet_and_data_sets_match_classes_by_name(tmp_path):
    features = {
        "text": datasets.Value("string"),
        "label": datasets.ClassLabel(names=["positive", "negative"]),
    }
    flipped = [{"text": text, "label": 1 - label} for text, label in ROWS]
    table = datasets.Dataset.from_list(flipped, datasets.Features(features))
    table.to_parquet(tmp_path / "validation.parquet")
    assert read_rows(tmp_path / "validation.parquet") == ROWS
    assert read_rows(f"{tmp_path}:validation") == ROWS
    with pytest.raises(DalaError, match="has the splits validation"):
        read_rows(f"{tmp_path}:test")


def test_rows_and_files_without_labels(tmp_path):
    assert read_rows(tmp_path / "a.csv", "text,label\na,-1\nb,\nc,1\n") == [
        ("a", None),
        ("b", None),
        ("c", 1),
    ]
    assert read_rows(tmp_path / "a.csv", "text\nwell, fine\nso, so\n") == [
        ("well, fine", None),
        ("so, so", None),
    ]


def test_named_columns_and_label_map(tmp_path):
    content = "Title,Story,Stars\nan old one,a new one,bad\n"
    options = {"text_columns": ["story"], "label_column": "stars", "label_map": {"Bad": "negative"}}
    assert read_rows(tmp_path / "a.csv", content, **options) == [("a new one", 0)]


def test_first_rows_or_a_seeded_sample(tmp_path):
    content = "text,label\n" + "".join(f"row {index},0\n" for index in range(50))
    assert read_rows(tmp_path / "a.csv", content, count=2) == [("row 0", 0), ("row 1", 0)]
    first, repeated, other = (
        read_rows(tmp_path / "a.csv", count=5, shuffle=True, seed=seed) for seed in (1, 1, 2)
    )
    assert first == repeated != other
    assert len(first) == 5


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "text,label\nfine,1\nwell, fine,1\nok,0\n", "line 3: 3 fields"),
        ("a.csv", "text,label\na broken\nline,1\nok,0\n", "line 2: 1 fields"),
        ("a.csv", 'text,label\n"fine,1\nok,0\n', "quotation mark"),
        ("a.csv", "text,label\ncafé,1\n".encode("cp1252"), "not UTF-8.*--encoding"),
        ("a.txt", "A film".encode("utf-16-le"), "--encoding"),
        ("a.csv", "so good\nvery bad\n", "--header or --no-header"),
        ("a.txt", "so good,yes\nvery bad,no\n", "--separator"),
        ("a.csv.gz", gzip.compress(BODY.encode())[:-9], "truncated or invalid gzip"),
        ("a.json", '{"text": ["a", "b"], "label": [1]}', "one length"),
        ("a.csv", "text,label\nfine,great\n", "Row 1 .* 'great'.*--label-map"),
        ("a.csv", "one,two,label\na b c,d e f,1\n", "--text-columns"),
        ("a.csv", "text,mood\na,x\nb,x\nc,y\nd,y\n", "--label-column"),
        ("a.csv", "text,label\n" + "a" * 100_001 + ",1\n", "limit is 100,000"),
        ("a.jsonl", LINES + "{oops\n", "line 5"),
        ("a.jsonl", LINES + '{"label": 1}\n', "Row 5 .* no column 'text'"),
        ("a.xlsx", "x", "as a workbook"),
        ("a.pdf", "x", "save it as"),
    ],
    ids=range(19),
)
def test_bad_files_name_their_cause(tmp_path, name, content, message):
    with pytest.raises(DalaError, match=message):
        read_rows(tmp_path / name, content)


def test_permuted_labels_are_reported_and_a_weak_victim_is_accepted():
    labels = [0, 1, 2] * 20
    with pytest.raises(DalaError, match="--label-map 0=1,1=2,2=0"):
        check_label_order([(label + 1) % 3 for label in labels], labels, "abc")
    check_label_order([(label + 1) % 3 for label in labels[:49]], labels[:49], "abc")
    check_label_order([0, 0, 1, 2, 2] * 12, labels, "abc")


def test_label_names_in_another_order_are_refused():
    with pytest.raises(DalaError, match="own order"):
        resolve_label_names(["positive", "negative"], NAMES[0])
