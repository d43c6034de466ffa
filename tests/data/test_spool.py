"""A file is parsed once, and its rows are then read from a spool."""

import json
import os
import random

from textattack_dala.data import DataOptions, Examples, json_files
from textattack_dala.data.preview import Preview
from textattack_dala.data.spool import Spool


def test_a_spool_returns_any_subset_across_blocks():
    generator = random.Random(0)
    values = [{"text": "é" * generator.randrange(9000), "id": index} for index in range(1500)]
    spool, indexes = Spool(values), sorted(generator.sample(range(1500), 200))
    assert list(zip(spool(), spool(), strict=True)) == list(zip(values, values, strict=True))
    assert list(spool.select_values(indexes)) == [values[index] for index in indexes]


def test_each_line_is_parsed_once(tmp_path, monkeypatch):
    lines = [json.dumps({"text": f"row {index} here", "label": index % 2}) for index in range(50)]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(lines))
    parsed = []
    monkeypatch.setattr(json_files, "parse_json", lambda x: parsed.append(x) or json.loads(x))
    options = DataOptions(count=5, shuffle=True)
    Preview.from_data(path, options)
    examples = Examples.open_source(path, [["0", "1"]], options)
    examples.check_unlabelled_marker()
    assert len(examples.select_all_rows().sample_rows(20)) == 20
    assert parsed == lines


def test_a_file_rewritten_with_equal_size_and_time_is_parsed_again(tmp_path):
    path = tmp_path / "rows.csv"
    for label in 0, 1:
        path.write_text(f"text,label\na fine film,{label}\n")
        os.utime(path, (0, 0))
        assert [row.label for row in Examples.open_source(path, [["0", "1"]])] == [label]
