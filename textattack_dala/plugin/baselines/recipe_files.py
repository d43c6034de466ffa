"""The factories that recipes/baselines.py exposes to `textattack attack --attack-from-file`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from textattack_dala.plugin.baselines.recipes import BaselineOptions, build_baseline
from textattack_dala.plugin.command_line import check_checkpoint
from textattack_dala.plugin.summary_hook import attach_summary_metrics
from textattack_dala.plugin.wrappers import BatchedWrapper, resolve_victim_and_kit


def create_baseline_recipe(name: str, **options: Any) -> Callable[[Any], Any]:
    return partial(_build_attack, name, BaselineOptions(**options))


def _build_attack(name: str, options: BaselineOptions, model_wrapper: Any) -> Any:
    check_checkpoint()
    victim = BatchedWrapper(*resolve_victim_and_kit(model_wrapper))
    attack = build_baseline(name, victim, options)
    attack.rebuild = partial(_build_attack, name, options, model_wrapper)
    return attach_summary_metrics(attack, victim)
