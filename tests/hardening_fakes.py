"""Rows and an edit sampler for the tests of `dala harden`."""

from helpers import load_demo_reviews

from textattack_dala.edits.editable import EditPolicy
from textattack_dala.pipeline.edit_selection import EditSelection
from textattack_dala.training.hardening.random_edits import RandomEditSampler, TrainingTargets
from textattack_dala.training.hardening.withheld import WithheldEdits
from textattack_dala.training.hardening.words import WordStatistics
from textattack_dala.validity.certificates import Certificates

ROWS = [((row["sentence"],), row["label"]) for row in load_demo_reviews()]


def build_edit_sampler(
    names=("style", "phrase", "typo"), withheld_share=0, paraphrases=None, **targets
):
    return RandomEditSampler(
        names,
        EditSelection(names, len(names), Certificates(), (), paraphrases),
        WordStatistics(ROWS),
        EditPolicy(),
        WithheldEdits(withheld_share, 0),
        TrainingTargets(**targets),
    )
