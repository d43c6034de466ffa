"""The public options for grading a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from textattack_dala.domain.false_alarms import check_false_alarm_rate
from textattack_dala.evaluation.gate import Gate
from textattack_dala.storage.settings import RunSettings
lazy from textattack_dala.detectors import Detector

type DetectorOrName = Detector | str
"""An alias, because `dataclass` evaluates annotations, and `Detector` would import torch."""


@dataclass(frozen=True)
class Grading:
    """How successes are judged, which detectors score them, and when the run fails.

    Args:
        judge: An instruction model, which checks the meaning. A classifier, or any local model if
            there is a `task`, checks the label instead, and the default judge checks the meaning.
            By default, an ensemble of small English models. See docs/judge.md.
        no_judge: Whether to load no judge, so that only certified edits get a verdict.
        task: A description of the classification task, for the label check.
        label_names: The class names, in the victim's order.
        language: The language code of the texts. By default, the kit's.
        false_alarm_rate: The fraction of clean rows that each detector flags.
        detectors: Additional detectors: built-in names, `Detector` instances or FILE.py:CLASS.
        calibrate_on: The training file on which `detectors` are fitted. Custom ones require it.
        trust_labels: Whether to skip the check that the labels agree with the victim's classes.
        gate: The limit that sets `Run.gate_failure`.
        judge_endpoint: The OpenAI-compatible base URL that serves `judge`. It is never stored.

    Example:
        >>> attack("./my-model", "test.csv", grading=Grading(no_judge=True, gate=Gate(0.2)))
    """

    judge: str | None = None
    no_judge: bool = False
    task: str | None = None
    label_names: Sequence[str] = ()
    language: str | None = None
    false_alarm_rate: float | None = None
    detectors: Sequence[DetectorOrName] = ()
    calibrate_on: str | Path | None = None
    trust_labels: bool = False
    gate: Gate = field(default_factory=Gate)
    judge_endpoint: str | None = field(default=None, repr=False)  # It may hold a key.

    def __post_init__(self) -> None:
        if self.false_alarm_rate is not None:
            check_false_alarm_rate(self.false_alarm_rate)

    def inherit_run_settings(self, run: RunSettings) -> Grading:
        """Return a copy whose unset judge, task, language and rate come from `run`."""
        rate = next(
            (detector.nominal_false_alarm_rate for detector in run.detectors.values()), None
        )
        return replace(
            self,
            judge=self.judge or (run.label_judge if run.label_check else run.judge),
            task=run.task if self.task is None else self.task,
            language=self.language or run.language,
            false_alarm_rate=self.false_alarm_rate or rate,
        )
