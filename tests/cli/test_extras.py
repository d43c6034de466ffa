"""Without the extra `textattack`, each feature that requires it raises an error that names it."""

import subprocess
import sys

import pytest
from helpers import ROOT, run_dala

from textattack_dala.domain import extras


def test_a_benchmark_with_a_baseline_stops_before_it_loads_or_writes(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "has_textattack", lambda: False)
    command = ["benchmark", "--model", "absent", "--data", "absent.csv", "--out", tmp_path / "out"]
    assert 'pip install ".[textattack]"' in run_dala(*command, code=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["from textattack_dala import DALA", "import recipes.dala"])
def test_importing_the_plugin_raises_an_import_error(statement):
    script = (
        "import sys; sys.modules['textattack'] = None\n"
        f"try:\n    {statement}\nexcept ImportError as error:\n    print(error)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT)
    assert "requires the extra `textattack`" in output
