import pytest
from helpers import ROOT, TinyVictimFiles

from textattack_dala.detectors import Perplexity


@pytest.fixture(scope="module")
def stored_victim():
    """The one-layer victim of format 1. Perplexity is stubbed, so that a fit loads no GPT-2."""
    directory = ROOT / "tests/format_1"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Perplexity, "score", lambda _, readings: readings.logits[:, 0])
        yield TinyVictimFiles(directory / "victim", directory / "mlm", directory / "rows.jsonl")
