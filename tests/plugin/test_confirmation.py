"""A flip that occurs only in a batch is not a success, in the plugin or in a baseline."""

import pytest

from textattack_dala import DALA, NASR, api

# isort: split
from textattack.attack_results import FailedAttackResult
from textattack.models.wrappers import ModelWrapper

pytestmark = [pytest.mark.textattack, pytest.mark.slow]
ROWS = [
    {"text": "The hotel room looked splendid last night.", "label": 1},
    {"text": "The small garden looked splendid this morning.", "label": 1},
]


def flip_edited_texts_in_batches(texts):
    clean = {row["text"] for row in ROWS}
    return [[0.9, 0.1] if len(texts) > 1 and t not in clean else [0.1, 0.9] for t in texts]


class BatchDependentWrapper(ModelWrapper):
    model = None

    def __call__(self, texts):
        return flip_edited_texts_in_batches(texts)


def test_the_plugin_reports_no_flip_that_needs_a_batch():
    wrapper = BatchDependentWrapper()
    result = DALA.build(wrapper, edits=["typo"]).attack(ROWS[0]["text"], 1)
    assert isinstance(result, FailedAttackResult)
    assert NASR(wrapper).compute_summary([result]).coverage.gaps == {"unconfirmed": 1}


def test_a_baselines_flips_are_confirmed(tmp_path):
    grading = api.Grading(no_judge=True)
    (run,) = api.benchmark(
        flip_edited_texts_in_batches, ROWS, out=tmp_path, attacks=["deepwordbug"], grading=grading
    )
    assert run.summary.coverage.gaps == {"unconfirmed": 2}
    assert run.summary.settings.query_budget == 1000
