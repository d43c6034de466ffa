"""A refactoring changes no result. `record.py` rewrites the expected ones."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_every_preset_and_kind_of_victim_gives_the_recorded_results():
    command = [sys.executable, Path(__file__).with_name("record.py"), "--check"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout or process.stderr
