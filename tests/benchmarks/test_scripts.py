import ast
import importlib
import json
import re
import runpy
import sys

import pytest
from helpers import ROOT
from synthetic_runs import build_record, write_synthetic_run

SCRIPT_DIRECTORY = ROOT / "benchmarks"
# These import ONNX, OpenVINO or TextAttack, which the core environment lacks.
EXCLUDED_SCRIPTS = {"runtimes", "stock_bert_attack"}
SCRIPT_PATHS = sorted([*SCRIPT_DIRECTORY.glob("*.py"), *SCRIPT_DIRECTORY.glob("paper/*.py")])


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [path for path in SCRIPT_PATHS if path.stem not in EXCLUDED_SCRIPTS],
    ids=lambda path: path.stem,
)
def test_each_script_imports_names_that_exist(path, monkeypatch):
    monkeypatch.syspath_prepend(path.parent)
    assert importlib.import_module(path.stem).__file__ == str(path)


@pytest.mark.parametrize("filename", ["gpu.py", "random_models.py"])
def test_the_gpu_check_is_valid_python_3_12(filename):
    tree = ast.parse((SCRIPT_DIRECTORY / filename).read_text(), feature_version=(3, 12))
    assert not any(getattr(node, "is_lazy", False) for node in ast.walk(tree))


def run_reading_script(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["reading.py", *map(str, arguments)])
    runpy.run_path(str(SCRIPT_DIRECTORY / "reading.py"), run_name="__main__")


@pytest.mark.parametrize(
    ("settings", "expected_indexes", "expected_cells"),
    [
        ({"preset": {"seed": 0}}, {0, 1}, "5 | 2 | 2 | 100% | 100% | 50% | 50% | 1.0"),
        ({"attack": "deepwordbug"}, {0, 1, 3}, "5 | 3 | 3 | 100% | 100% | 67% | 67% | 2.0"),
    ],
    ids=["preset", "baseline"],
)
def test_a_reading_counts_only_undetected_successes(
    tmp_path, monkeypatch, capsys, settings, expected_indexes, expected_cells
):
    """A preset's successes must also be valid. Row 2 is a finding, but is detected."""
    records = [
        "typo",
        "phrase",
        build_record(2, "typo", detected=True),
        build_record(3, "typo", valid=False),
        "held",
    ]
    run, directory = write_synthetic_run(tmp_path / "run", records, **settings), tmp_path / "sample"
    run_reading_script(monkeypatch, "draw", directory, f"{run}:10")
    indexes = re.findall(r"^A: .* (\d)$", (directory / "pairs.txt").read_text(), re.MULTILINE)
    assert sorted(map(int, indexes)) == sorted(expected_indexes)
    assert json.loads((directory / "key.json").read_text()) == [str(run)] * len(indexes)

    answers = (f"{index} {'yyy' if index else 'yyn'}\n" for index in range(len(indexes)))
    (directory / "answers.txt").write_text("".join(answers))
    run_reading_script(monkeypatch, "count", directory)
    assert capsys.readouterr().out.splitlines()[1] == f"{run} | {expected_cells}"
