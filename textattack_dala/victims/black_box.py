"""A victim that can only be queried. Its classes are inferred from its answers."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple

from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError, ModelUnavailableError
from textattack_dala.domain.files import compute_digest
from textattack_dala.domain.text import Text
from textattack_dala.inference.predictions import Predictions
from textattack_dala.victims.answer_reader import AnswerReader
from textattack_dala.victims.answers import (
    Answer,
    LabelledScores,
    ScoreFormat,
    is_abstention,
)
from textattack_dala.victims.base import Victim
from textattack_dala.victims.options import CacheMode, VictimOptions
from textattack_dala.victims.output_names import (
    has_every_class,
    infer_output_names,
)
lazy from textattack_dala.inference.readings import Readings

PROBE_TEXTS = (
    "What a wonderful and moving story.",
    "This is awful, you idiots, and I want my money back.",
    "WINNER! Claim your free prize now: text WIN to enter.",
    "Are we still meeting for lunch on Friday?",
)
"""The fingerprint covers the answers to these texts, because the weights are inaccessible."""
INITIAL_PROBE_ROW_COUNT = 8
MAX_FAILED_ROWS = 10
"""Probing stops after this many, because a server retries each failure."""


class BlackBoxVictim(Victim):
    reader: AnswerReader | None = None
    has_probe_answers = False

    @abstractmethod
    def request_answers(self, texts: Sequence[Text], cache_mode: CacheMode) -> list[Answer | None]:
        """Return the parsed answer for each of `texts`, or None where the victim abstains."""

    @abstractmethod
    def format_value(self, value: object) -> str:
        """Redact and shorten a part of the victim's output, for an error message."""

    def get_identifying_part(self, answer: Answer) -> Answer:
        """Return the part of `answer` that the fingerprints of stored runs and kits cover."""
        return answer.label if isinstance(answer, LabelledScores) else answer

    def infer_output_schema(
        self,
        identity: str,
        preview: Preview,
        options: VictimOptions,
        declared_classes: Sequence[str] = (),
        score_format: ScoreFormat | None = None,
        allow_multi_label: bool = False,
    ) -> None:
        """Infer the answer format, and the classes unless `declared_classes` lists them."""
        self.abstain_label = options.abstain
        with self.prefix_errors():
            probe_answers = self.request_answers(
                [(probe,) * len(preview.columns) for probe in PROBE_TEXTS], "any"
            )
        self.has_probe_answers = True
        # Rounded, because a server's batching changes the last digits.
        serialized = json.dumps([a and self.get_identifying_part(a) for a in probe_answers])
        rounded = json.loads(serialized, parse_float=lambda literal: round(float(literal), 2))
        self.fingerprint = compute_digest([identity, rounded])
        declared_classes = preview.classes or declared_classes
        answers = [answer for answer in self._mark_abstentions(probe_answers) if answer]
        if not (declared_classes and answers):
            answers = self._probe_rows(preview.texts[:INITIAL_PROBE_ROW_COUNT], answers)
        if not (answers and (declared_classes or has_every_class(answers))):
            answers = self._probe_rows(preview.texts[INITIAL_PROBE_ROW_COUNT:], answers)
        if not answers:
            raise DalaError(
                f"{self.name} gave no answer for any of {len(PROBE_TEXTS) + len(preview.texts)} "
                "sample texts: each result was an abstention, an error, or neither a label nor "
                "scores."
            )
        outputs = infer_output_names(self.name, answers, declared_classes, preview)
        self.reader = reader = AnswerReader(
            self.name,
            outputs,
            answers,
            options.positive,
            options.threshold,
            score_format,
            self.format_value,
            allow_multi_label,
        )
        self.outputs, self.decision = outputs, reader.decision
        if self.decision:
            self.fingerprint = compute_digest([self.fingerprint, astuple(self.decision)[1:]])
        self.label_names = reader.decision.class_names if reader.decision else outputs
        self.capabilities = frozenset({"scores"} if reader.has_scores else ())
        if not (reader.has_probabilities or reader.decision):
            self.capabilities |= {"logits"}

    def predict(self, texts: Sequence[Text], cache_mode: CacheMode = "any") -> Predictions:
        assert self.reader
        with self.prefix_errors():
            answers = self._mark_abstentions(self.request_answers(texts, cache_mode))
            return self.reader.build_predictions(answers)

    def read(self, texts: Sequence[Text], cache_mode: CacheMode = "any") -> Readings:
        assert self.reader
        with self.prefix_errors():
            answers = self._mark_abstentions(self.request_answers(texts, cache_mode))
            return Readings.from_logits(texts, self.reader.compute_logits(answers))

    def _mark_abstentions(self, answers: Sequence[Answer | None]) -> list[Answer | None]:
        return [
            None if answer is None or is_abstention(answer, self.abstain_label) else answer
            for answer in answers
        ]

    def _probe_rows(self, texts: Sequence[Text], known_answers: list[Answer]) -> list[Answer]:
        """Return `known_answers` and the answers for `texts` that have the same format.

        A text that fails here raises when it is read.
        """
        answers = self._try_request_answers(texts) if texts else []
        if answers is None:
            answers, failure_count = [], 0
            for text in texts:
                answers += (answer := self._try_request_answers([text])) or []
                failure_count += answer is None
                if failure_count == MAX_FAILED_ROWS:
                    break
        reference_answers = known_answers or answers[:1]
        shapes = set(map(_get_shape, reference_answers))
        if all(answer in ("0", "1") for answer in reference_answers):  # JSON writes 1.0 as 1.
            shapes.add(1)
        return known_answers + [answer for answer in answers if _get_shape(answer) in shapes]

    def _try_request_answers(self, texts: Sequence[Text]) -> list[Answer] | None:
        try:
            return list(filter(None, self._mark_abstentions(self.request_answers(texts, "any"))))
        except ModelUnavailableError:
            raise
        except DalaError:
            return None

    @contextmanager
    def prefix_errors(self) -> Iterator[None]:
        try:
            yield
        except ModelUnavailableError:
            raise
        except DalaError as error:
            raise DalaError(f"Cannot use {self.name}: {error}.") from error


def _get_shape(answer: Answer) -> type | int:
    return len(answer) if isinstance(answer, list) else type(answer)
