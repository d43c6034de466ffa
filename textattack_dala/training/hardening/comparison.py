"""harden.json: the metrics of the victim, the control model and the hardened model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import BaseModel

from textattack_dala.domain.record import Record
from textattack_dala.domain.row_means import RowMean
from textattack_dala.domain.statistics import compute_rate, compute_wilson_interval
from textattack_dala.domain.text import Text
from textattack_dala.evaluation.bugs.rules import RuleApplier
from textattack_dala.evaluation.requery import requery_records
from textattack_dala.inference.classifier import Classifier
from textattack_dala.perturbations import PerturbationConfig, PerturbationSampler
from textattack_dala.storage.bugs import BugConfig
from textattack_dala.storage.scan import ScanSummary
from textattack_dala.storage.summary import Summary
from textattack_dala.training.hardening.flip_rates import (
    WITHHELD_KINDS,
    SampledRow,
    measure_flip_rate,
    sample_rule_edits,
    sample_withheld_edits,
)
from textattack_dala.training.hardening.retraining import TrainingSummary
from textattack_dala.training.hardening.rows import LabelledRow
from textattack_dala.training.hardening.withheld import WithheldEdits

MAX_FIXED_FLIP_RATE = BugConfig().min_flip_rate
"""An old bug is gone if its rule flips at most this fraction of the rows."""


class Proportion(BaseModel):
    """`value` is None where it is undefined. `interval` is its 95% Wilson interval."""

    value: float | None
    interval: list[float] | None

    @staticmethod
    def from_events(events: Sequence[bool]) -> Proportion:
        count, total = sum(events), len(events)
        return Proportion(
            value=compute_rate(count, total), interval=compute_wilson_interval(count, total)
        )

    @staticmethod
    def from_row_mean(mean: RowMean) -> Proportion:
        return Proportion(value=mean.mean, interval=mean.compute_rate_interval())


class ModelMetrics(BaseModel):
    """The metrics of one model. Old bugs and old findings are those of the victim."""

    flip_rates: dict[str, Proportion]
    """The scan's, by perturbation."""
    withheld_flip_rates: dict[str, Proportion]
    """The same rates, over only the samples that training never saw."""
    old_bug_flip_rates: list[Proportion]
    """In the order of `HardeningComparison.old_bugs`."""
    old_bugs_gone: int
    bug_count: int
    """The number of bugs in this model's own scan."""
    clean_accuracy: Proportion
    valid_asr_edits: dict[str, Proportion]
    valid_asr: Proportion
    valid_nasr: Proportion
    old_findings_fixed: Proportion
    findings_with_withheld_phrase: Proportion
    queries: float | None


class HardeningComparison(BaseModel):
    before: ModelMetrics
    control: ModelMetrics
    after: ModelMetrics
    test_rows: int
    """The number of test rows that were attacked, or skipped as misclassified."""
    scanned_rows: int
    accuracy_rows: int
    training_rows: int
    dropped_test_rows: int
    """The number of training rows that were dropped as duplicates of test rows."""
    old_bugs: list[str]
    """The descriptions of the victim's bugs on the test rows, worst first."""
    training: TrainingSummary
    withheld_phrases: list[str]


@dataclass
class ModelEvaluator:
    """Measures each model on the same texts.

    Attributes:
        clean_rows: The rows for clean accuracy.
        scanned_rows: The rows of the three scans.
        old_scan: The scan of the victim.
        old_flips: Every valid flip of the attack on the victim, whether or not it was detected.
        withheld: The edits that training never saw.
    """

    clean_rows: Sequence[LabelledRow]
    scanned_rows: Sequence[LabelledRow]
    old_scan: ScanSummary
    old_flips: Sequence[Record]
    withheld: WithheldEdits

    def compute_metrics(
        self, model: Classifier, scan: ScanSummary, attack: Summary, flips: Sequence[Record]
    ) -> ModelMetrics:
        """`scan`, `attack` and its valid `flips` are those of `model`."""
        predictions: dict[Text, int] = {}

        def predict_labels(texts: Sequence[Text]) -> list[int]:
            if new_texts := [text for text in texts if text not in predictions]:
                labels = model.packed_model.classify_texts(new_texts).predictions
                predictions.update(zip(new_texts, labels, strict=True))
            return [predictions[text] for text in texts]

        def measure_rows(rows: Sequence[SampledRow]) -> Proportion:
            return Proportion.from_row_mean(measure_flip_rate(predict_labels, rows))

        predict_labels([text for text, _ in self.clean_rows])
        is_correct = [predictions[text] == label for text, label in self.clean_rows]
        old_predictions = requery_records(self.old_flips, predict_labels)
        is_fixed = [
            pair.classify_outcome(flip.label) == "fixed"
            for flip, pair in zip(self.old_flips, old_predictions, strict=True)
        ]
        has_withheld_phrase = [
            any(self.withheld.has_phrase(flip.get_text("original"), e) for e in flip.get_edits())
            for flip in flips
        ]
        bug_rates = list(map(measure_rows, self._bug_samples))
        return ModelMetrics(
            flip_rates={
                name: Proportion(value=rates.flip_rate, interval=rates.interval)
                for name, rates in scan.perturbations.items()
            },
            withheld_flip_rates={
                name: measure_rows(rows) for name, rows in self._withheld_samples.items()
            },
            old_bug_flip_rates=bug_rates,
            old_bugs_gone=sum(
                rate.value is not None and rate.value <= MAX_FIXED_FLIP_RATE for rate in bug_rates
            ),
            bug_count=len(scan.bugs),
            clean_accuracy=Proportion.from_events(is_correct),
            valid_asr_edits={
                count: Proportion(value=value, interval=attack.intervals.valid_asr_edits[count])
                for count, value in attack.valid_asr_edits.items()
            },
            valid_asr=Proportion(value=attack.valid_asr, interval=attack.intervals.valid_asr),
            valid_nasr=Proportion(value=attack.valid_nasr, interval=attack.intervals.valid_nasr),
            old_findings_fixed=Proportion.from_events(is_fixed),
            findings_with_withheld_phrase=Proportion.from_events(has_withheld_phrase),
            queries=attack.queries,
        )

    @cached_property
    def _sampling(self) -> PerturbationConfig:
        settings = self.old_scan.settings
        names = tuple(name for name in WITHHELD_KINDS if name in settings.perturbation_names)
        return PerturbationConfig(
            names, seed=self.withheld.seed, language=settings.sampling["language"]
        )

    @cached_property
    def _withheld_samples(self) -> dict[str, list[SampledRow]]:
        sampler = PerturbationSampler(self._sampling)
        return {
            name: sample_withheld_edits(self.scanned_rows, sampler, name, self.withheld)
            for name in (self._sampling.names if self.withheld.share else ())
        }

    @cached_property
    def _bug_samples(self) -> list[list[SampledRow]]:
        applier, names = RuleApplier(self._sampling), self.old_scan.settings.heads[0].class_names
        return [
            sample_rule_edits(
                [row for row in self.scanned_rows if bug.class_name in (None, names[row[1]])],
                applier,
                bug.rule,
            )
            for bug in self.old_scan.bugs
        ]
