"""Adds the DALA metrics to the summary table of `textattack attack`.

TextAttack has no plugin registry, so this wraps `Attacker.attack_dataset`. It adds nothing to the
arguments or the loggers, which a checkpoint pickles. Other attacks are unaffected.
"""

import importlib.util
import logging
import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, wraps
from typing import Any

from langdetect import LangDetectException, detect
from textattack import AttackArgs, Attacker
from textattack.attack_results import attack_result
from textattack.loggers import AttackLogManager, JsonSummaryLogger, WeightsAndBiasesLogger

from textattack_dala.domain.escaping import escape_line, escape_workflow_commands
from textattack_dala.inference.overrides import override_attributes
from textattack_dala.plugin.metrics import DALAMetrics
from textattack_dala.plugin.wrappers import BatchedWrapper
from textattack_dala.report.formatting import HEADLINE_FORMATTERS
from textattack_dala.report.sentences import describe_assumption, list_notes

logger = logging.getLogger(__name__)
JUDGE_VARIABLE = "DALA_JUDGE"
NUMERIC_LOGGERS = (JsonSummaryLogger, WeightsAndBiasesLogger)


def attach_summary_metrics(attack: Any, victim: BatchedWrapper, judge: str | None = None) -> Any:
    """Enable the DALA metrics on `attack`. $DALA_JUDGE overrides `judge`, and may be `none`."""
    judge = os.environ.get(JUDGE_VARIABLE, judge)
    attack.summary_metrics = DALAMetrics(victim, judge=None if judge == "none" else judge)
    _wrap_attacker()
    return attack


@cache
def _wrap_attacker() -> None:
    original = Attacker.attack_dataset

    @wraps(original)
    def attack_dataset(self: Any) -> Any:
        with ExitStack() as patches:
            if hasattr(self.attack, "summary_metrics"):
                self.attack_args = _disable_unavailable_metrics(self.attack_args)
                if self.attack_args.random_seed != AttackArgs.random_seed:
                    self.attack.set_seed(self.attack_args.random_seed)
                patches.enter_context(_patch_summary_rows(self.attack))
                patches.enter_context(override_attributes(attack_result, detect=_detect_language))
            return original(self)

    Attacker.attack_dataset = attack_dataset


def _disable_unavailable_metrics(arguments: Any) -> Any:
    """Without TensorFlow Hub, TextAttack would fail after the whole attack and lose its logs."""
    if arguments.enable_advance_metrics and not importlib.util.find_spec("tensorflow_hub"):
        logger.warning(
            "--enable-advance-metrics needs TensorFlow Hub, which is not installed. The rows "
            "Similarity and Perplexity ratio measure the same things, where there is a judge."
        )
        arguments = replace(arguments, enable_advance_metrics=False)
    return arguments


def _detect_language(text: str) -> str:
    """Wrap `detect`, which every logger calls and which raises on a text without letters."""
    with suppress(LangDetectException):
        return str(detect(text))
    return ""


@contextmanager
def _patch_summary_rows(attack: Any) -> Iterator[None]:
    def log_summary_rows(manager: Any, rows: Sequence[Any], title: str, window_id: str) -> None:
        manager.flush()  # Judging takes minutes, so write the results first.
        summary = attack.summary_metrics.compute_summary(manager.results)
        metric_cells = {
            f"{name}:": format_cell(summary) for name, format_cell in HEADLINE_FORMATTERS.items()
        }
        notes = (describe_assumption(summary), *list_notes(summary))
        text_cells = {"Notes:": "\n".join(map(_format_note, notes))}
        text_cells |= {"Adapted baseline:": attack.adapted} if attack.adapted else {}
        metric_values = {name: _parse_leading_number(cell) for name, cell in metric_cells.items()}
        for attack_logger in manager.loggers:
            extra_rows = (
                metric_values
                if isinstance(attack_logger, NUMERIC_LOGGERS)
                else metric_cells | text_cells
            )
            attack_logger.log_summary_rows(
                [*map(list, [*rows, *extra_rows.items()])], title, window_id
            )

    with override_attributes(AttackLogManager, log_summary_rows=log_summary_rows):
        yield


def _format_note(note: str) -> str:
    return escape_workflow_commands(textwrap.fill(escape_line(note)))


def _parse_leading_number(cell: str) -> float | None:
    """Rates are percentages, like TextAttack's."""
    match = re.match(r"\d[\d.]*", cell)
    return float(match[0]) if match else None
