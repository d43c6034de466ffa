"""Add predictions, detector scores, the verdict and quality measures to records."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch

from textattack_dala.detectors import Perplexity
from textattack_dala.domain.defaults import DEFAULT_AIM
from textattack_dala.domain.record import Record
from textattack_dala.domain.text import Document, Text
from textattack_dala.inference.predictions import NO_ANSWER
from textattack_dala.inference.readings import Readings
from textattack_dala.inference.sentence_encoder import compute_similarities
from textattack_dala.pipeline.confirmation import confirm_successes
from textattack_dala.pipeline.detection import DetectorSet
from textattack_dala.storage.settings import DetectorSettings, GradingSettings
from textattack_dala.validity.label_judge import LabelJudge
from textattack_dala.validity.verdict import ValidityChecker
from textattack_dala.victims import Victim

MAX_TRUNCATED_FRACTION = 0.1
"""Of a text's characters. A failed row with more outside the victim's window has a coverage gap."""


@dataclass(frozen=True)
class Grader:
    """`aim` lists the detectors that the user named, which a finding must pass.

    If it is empty, a finding need not pass any, and valid NASR is measured against MSP and MD.
    """

    victim: Victim
    detection: DetectorSet
    validity: ValidityChecker
    aim: Sequence[str] = ()
    label_judge: LabelJudge | None = None
    label_judge_rejection: str | None = None
    target: int | None = None

    @cached_property
    def detectors(self) -> dict[str, DetectorSettings]:
        return dict(self.detection.retained_settings) | {
            detector.name: DetectorSettings(
                threshold=detector.threshold,
                nominal_false_alarm_rate=detector.false_alarm_rate,
                from_rows=detector.name in self.detection.cross_fitted_names,
            )
            for detector in self.detection.detectors
        }

    @property
    def finding_detectors(self) -> list[str]:
        return [name for name in self.aim or DEFAULT_AIM if name in self.detectors]

    @property
    def must_evade(self) -> bool:
        return bool(self.aim and self.finding_detectors)

    def validate_label_judge(self, rows: Sequence[tuple[Text, int]]) -> Grader:
        """Return this grader, without its label judge if that is inaccurate on the clean `rows`."""
        if self.label_judge and (reason := self.label_judge.find_rejection_reason(rows)):
            prefix = f"{self.label_judge.name} has not shown that it can tell the classes apart, as"
            return replace(self, label_judge=None, label_judge_rejection=f"{prefix} {reason}")
        return self

    def get_settings(self) -> GradingSettings:
        return GradingSettings(
            detectors=self.detectors,
            detectors_left_out={
                name: reason
                for name, reason in self.detection.exclusion_reasons.items()
                if name not in self.detectors
            },
            finding_detectors=self.finding_detectors,
            must_evade=self.must_evade,
            judge=self.validity.judge,
            label_judge=self.label_judge.name if self.label_judge else None,
            label_check=bool(self.label_judge),
            label_judge_unfit=self.label_judge_rejection,
            left_out=list(self.validity.excluded_kinds),
        )

    @torch.no_grad()
    def grade_records(
        self, rows: Sequence[Record], cached_readings: Sequence[Readings] = ()
    ) -> dict[Text, Readings]:
        """Confirm the successes of `rows`, grade `rows` in place, and return the readings by text.

        A text in `cached_readings` is not sent to the victim again, except to confirm a success.
        """
        confirmed = confirm_successes(self.victim, rows, self.target)
        by_text = {reading.texts[0]: reading for reading in (*cached_readings, *confirmed)}
        records = [record for row in rows for record in row.all_records]
        record_sides = [(record, side) for record in records for side in record.sides]
        if not record_sides:
            return by_text
        texts = [record.get_text(side) for record, side in record_sides]
        if missing := [text for text in dict.fromkeys(texts) if text not in by_text]:
            readings = self.victim.read(missing).require_finite()
            by_text |= {text: readings.select_rows([index]) for index, text in enumerate(missing)}
        readings = Readings.from_parts([by_text[text] for text in texts])
        scores_by_detector = {
            detector.name: detector.compute_scores(readings).tolist()
            for detector in self.detection.detectors
        }
        judged_labels = self.label_judge.predict_labels(texts) if self.label_judge else []
        for index, ((record, side), prediction) in enumerate(
            zip(record_sides, readings.predictions, strict=True)
        ):
            attribute = "prediction" if side == "original" else "adversarial_prediction"
            setattr(record, attribute, prediction)
            scores = {name: record.scores[side][name] for name in self.detection.retained_settings}
            scores |= {name: values[index] for name, values in scores_by_detector.items()}
            record.scores[side] = scores
            record.flagged[side] = [
                name
                for name, detector in self.detectors.items()
                if scores[name] > detector.threshold
            ]
            if side == "adversarial" and (names := self.finding_detectors):
                record.undetected = set(names).isdisjoint(record.flagged[side])
                record.must_evade = self.must_evade
            if judged_labels:
                record.judged[side] = judged_labels[index]
        successes = [record for record, side in record_sides if side == "adversarial"]
        self._assign_verdicts(successes)
        self._measure_edits(successes)
        for row in (row for row in rows if row.sides):
            self._measure_truncation(row)
            if row.valid is False or (row.valid is None and self.validity.judge):
                # A finding among the alternatives replaces a success that the judge did not pass.
                row.set_successes(sorted(row.all_records, key=lambda record: not record.is_finding))
        return by_text

    def _measure_truncation(self, row: Record) -> None:
        text = row.get_text("original")
        truncated_length = sum(
            len((part[: span.start] + part[span.end :]).strip())
            for part, span in zip(text, self.victim.get_visible_spans(text), strict=True)
        )
        row.truncated = truncated_length > 0
        if truncated_length > MAX_TRUNCATED_FRACTION * sum(map(len, text)):
            # A larger budget would not help, so truncation takes precedence as the reason.
            row.gap = "truncated" if row.gap == "query_budget" else row.gap
            row.set_gap("truncated")

    def _assign_verdicts(self, records: Sequence[Record]) -> None:
        cases = [(record.get_text("original"), record.get_edits()) for record in records]
        for record, verdict in zip(records, self.validity.compute_verdicts(cases), strict=True):
            record.valid, record.valid_reason = verdict.valid, verdict.reason
            record.verdict_source = verdict.source
            record.set_edits(verdict.edits)
            before, after = map(record.is_label_confirmed_by_judge, record.sides)
            if self.label_judge and record.valid and before and not after:
                record.valid, record.valid_reason = False, "the label judge finds the label changed"
                record.verdict_source = self.label_judge.name
                if record.judged["adversarial"] == NO_ANSWER:
                    record.valid, record.verdict_source = None, None
                    record.valid_reason = "the label judge's reply names no class"

    def _measure_edits(self, records: Sequence[Record]) -> None:
        pairs = [
            (record.get_text("original"), record.get_text("adversarial")) for record in records
        ]
        for record, (text, _) in zip(records, pairs, strict=True):
            record.words = len(
                Document(text).find_word_indexes(self.victim.get_visible_spans(text))
            )
            record.words_changed = sum(
                edit.count_changed_words(text) for edit in record.get_edits()
            )
        if self.validity.judge and records:
            for record, similarity in zip(records, compute_similarities(pairs), strict=True):
                record.similarity = round(similarity, 4)
                if Perplexity.name in self.detectors:
                    before, after = (record.scores[side][Perplexity.name] for side in record.sides)
                    record.perplexity_ratio = round(math.exp(after - before), 4)
