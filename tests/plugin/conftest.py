import json
import shutil

import pytest
import transformers
from helpers import ROOT

import textattack_dala.plugin  # noqa: F401  Installs the stop words that TextAttack requires.

# isort: split
from textattack.models.wrappers import HuggingFaceModelWrapper


@pytest.fixture(scope="session")
def stored_kit(tmp_path_factory):
    """The kit of format 2, with an absolute path to its masked LM."""
    directory = shutil.copytree(ROOT / "tests/format_2/kit_2", tmp_path_factory.mktemp("kit") / "2")
    path = directory / "manifest.json"
    changes = {"masked_lm": str(ROOT / "tests/format_1/mlm")}
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return directory


@pytest.fixture
def wrapper(stored_kit, monkeypatch):
    """The one-layer victim of format 1. $DALA_KIT selects its kit."""
    monkeypatch.setenv("DALA_KIT", str(stored_kit))
    directory = ROOT / "tests/format_1/victim"
    return HuggingFaceModelWrapper(
        transformers.AutoModelForSequenceClassification.from_pretrained(directory),
        transformers.AutoTokenizer.from_pretrained(directory),
    )
