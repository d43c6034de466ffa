"""Replace the expensive parts of a run, for tests that assert nothing about those parts."""

import pytest
import torch

from textattack_dala.detectors.perplexity import Perplexity
from textattack_dala.report import charts


def stub_charts(monkeypatch):
    for name in vars(charts):
        if name.startswith("plot_"):
            monkeypatch.setattr(charts, name, lambda *arguments: "data:,")


@pytest.fixture(autouse=True)
def fast_runs(monkeypatch):
    """Draw no charts, and run no GPT-2 for the perplexity detector."""

    def score_by_length(_, readings):
        return torch.tensor([float(len("".join(text))) for text in readings.texts])

    stub_charts(monkeypatch)
    monkeypatch.setattr(Perplexity, "score", score_by_length)
