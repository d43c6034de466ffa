"""The factory that recipes/dala.py exposes to `textattack attack --attack-from-file`."""

import os
from collections.abc import Callable
from typing import Any

from textattack_dala.domain.defaults import DEFAULT_JUDGE
from textattack_dala.plugin.command_line import check_checkpoint
from textattack_dala.plugin.recipe import DALA
from textattack_dala.plugin.summary_hook import attach_summary_metrics

PARAPHRASES_VARIABLE = "DALA_PARAPHRASES"
"""`textattack attack` passes no option to a recipe file."""


def create_preset_recipe(preset: str) -> Callable[[Any], Any]:
    def build_attack(model_wrapper: Any) -> Any:
        check_checkpoint()
        paraphrases = os.environ.get(PARAPHRASES_VARIABLE) or None
        attack = DALA.build(model_wrapper, preset, paraphrases=paraphrases)
        judge = DEFAULT_JUDGE if attack.pipeline.attack.settings.guarded else None
        return attach_summary_metrics(attack, attack.victim, judge)

    return build_attack
