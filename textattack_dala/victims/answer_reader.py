"""Convert parsed answers to logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textattack_dala.data.labels import normalise_label
from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.decision import Decision, HeadType
from textattack_dala.inference.predictions import NO_ANSWER_LOGIT, Predictions, build_one_hot_logits
from textattack_dala.victims.answers import (
    UNLISTED_CLASS,
    Answer,
    Formatter,
    InvalidAnswerError,
    LabelledScores,
    MissingScoreError,
    ScoreFormat,
    has_all_class_scores,
)

MAX_ROUNDING_ERROR = 0.05
"""The maximum error of a probability that is rounded to one decimal."""
MIN_PROBABILITY = 1e-12


class AnswerReader:
    """Converts answers to logits.

    `outputs` names the classes or the scores. `sample_answers` determine the format of all later
    answers, and `score_format` is inferred from them unless the model declares it.
    """

    def __init__(
        self,
        model: str,
        outputs: Sequence[str],
        sample_answers: Sequence[Answer],
        positive: str | None,
        threshold: float | None,
        score_format: ScoreFormat | None,
        format_value: Formatter,
        allow_multi_label: bool = False,
    ) -> None:
        self._format_value = format_value
        self.outputs = list(outputs)
        self._has_all_class_scores = has_all_class_scores(sample_answers)
        ids = {key: i for i in range(len(outputs)) for key in (str(i), f"label_{i}")}
        has_unlisted_class = UNLISTED_CLASS in outputs
        self._class_indices = ({} if has_unlisted_class else ids) | {
            normalise_label(name): index for index, name in enumerate(outputs)
        }
        self.has_scores = not all(isinstance(answer, str) for answer in sample_answers)
        self.decision: Decision | None = None
        self.has_probabilities = True
        if self.has_scores:
            scores = self._build_score_matrix(sample_answers)
            if score_format:
                self._head, self.has_probabilities = score_format
            else:
                self._head = self._infer_head(scores)
            self.decision = Decision.from_outputs(
                model, outputs, self._head, positive, threshold, allow_multi_label
            )
            if self.decision and not all(map(self._has_decision_score, sample_answers)):
                raise DalaError(
                    f"{model} sends only its top scores, so the score of {self._required_label} "
                    "is unknown for some texts. Have it send every label's score (`top_k=None` in "
                    "transformers), or omit --positive to attack its top label."
                )
        elif positive is not None:
            raise DalaError(f"{model} returns labels and no scores, so omit --positive.")

    def compute_logits(self, answers: Sequence[Answer | None]) -> NDArray[Any]:
        """Return [answers, classes]. An answer of None is an abstention."""
        return self._compute_outputs_and_logits(answers)[1]

    def build_predictions(self, answers: Sequence[Answer | None]) -> Predictions:
        outputs, logits = self._compute_outputs_and_logits(answers)
        return Predictions.from_logits(logits, self.has_scores, self.decision, outputs)

    def _compute_outputs_and_logits(
        self, answers: Sequence[Answer | None]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the head's pre-activation outputs, and the logits after the decision rule."""
        if not self.has_scores:
            classes = [None if item is None else self._get_class_index(item) for item in answers]
            one_hot_logits = build_one_hot_logits(classes, len(self.outputs))
            return one_hot_logits, one_hot_logits
        is_answered = np.array([answer is not None for answer in answers], dtype=bool)
        outputs = np.zeros((len(answers), len(self.outputs)))
        outputs[is_answered] = self._compute_outputs([a for a in answers if a is not None])
        logits = self.decision.compute_logits(outputs) if self.decision else outputs
        return outputs, np.where(is_answered[:, None], logits, NO_ANSWER_LOGIT)

    def _compute_outputs(self, answers: Sequence[Answer]) -> NDArray[Any]:
        scores = self._build_score_matrix(answers)
        for answer in answers:
            if not self._has_decision_score(answer):
                raise MissingScoreError(
                    f"it answered {self._format_value(answer)}, with no score for "
                    f"{self._required_label}"
                )
        # Scores count as probabilities until one is outside [0, 1], and as logits afterwards.
        self.has_probabilities &= _is_in_unit_interval(scores)
        if not self.has_probabilities:
            return scores
        if self._head == "sigmoid":
            scores = scores.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
            return np.log(scores / (1 - scores))
        if self.decision and not self._has_all_class_scores:
            # Normalising estimates of the unlisted scores would change the positive one.
            positive = self.decision.positive
            probability, scores = scores[:, positive], np.zeros_like(scores)
            scores[:, positive], scores[:, int(positive == 0)] = probability, 1 - probability
        scores = scores.clip(min=MIN_PROBABILITY)
        log_probabilities: NDArray[Any] = np.log(scores / scores.sum(axis=1, keepdims=True))
        return log_probabilities

    @property
    def _required_label(self) -> str:
        decision = self.decision
        return repr(decision.label) if decision and not decision.is_multi_label else "a label"

    def _has_decision_score(self, answer: Answer) -> bool:
        """Whether `answer` has the positive label's score, or its complement of two classes."""
        if not (self.decision and isinstance(answer, dict)):
            return True
        indices = set(map(self._get_class_index, answer))
        if self.decision.is_multi_label:
            return len(indices) == len(self.outputs)
        if self.decision.positive in indices:
            return True
        classes = [index for index, name in enumerate(self.outputs) if name != UNLISTED_CLASS]
        is_binary = self._head == "softmax" and len(classes) == 2 and indices < set(classes)
        return is_binary and 0.5 <= max(answer.values()) <= 1

    def _infer_head(self, scores: NDArray[Any]) -> HeadType:
        if len(self.outputs) == 1:
            return "sigmoid"
        self.has_probabilities = _is_in_unit_interval(scores)
        tolerance = min(MAX_ROUNDING_ERROR * len(self.outputs), 0.5) + 1e-6
        excess = scores.sum(axis=1) - 1
        sum_to_one = ((abs(excess) if self._has_all_class_scores else excess) <= tolerance).all()
        return "softmax" if sum_to_one or not self.has_probabilities else "sigmoid"

    def _build_score_matrix(self, answers: Sequence[Answer]) -> NDArray[np.float64]:
        rows = [self._build_score_row(answer) for answer in answers]
        return np.array(rows, dtype=np.float64).reshape(len(answers), len(self.outputs))

    def _build_score_row(self, answer: Answer) -> list[float]:
        output_count = len(self.outputs)
        if output_count == 1 and answer in ("0", "1"):  # JSON writes 1.0 as 1.
            return [float(str(answer))]
        has_every_class = self._has_all_class_scores or isinstance(answer, list)
        class_count = output_count - (isinstance(answer, dict) and UNLISTED_CLASS in self.outputs)
        if isinstance(answer, str) or (has_every_class and len(answer) != class_count):
            raise InvalidAnswerError(
                f"it answered {self._format_value(answer)} instead of {output_count} scores"
            )
        if isinstance(answer, list):
            return answer
        listed_scores = {
            self._get_class_index(name): answer[name]
            for name in sorted(answer, key=answer.__getitem__)
        }
        unlisted_indices = [
            n
            for n in range(output_count)
            if n not in listed_scores and self.outputs[n] != UNLISTED_CLASS
        ]
        unlisted_score = max(1 - sum(answer.values()), 0) / max(len(unlisted_indices), 1)
        scores = (
            dict.fromkeys(unlisted_indices, min(unlisted_score, 0.999 * min(answer.values())))
            | listed_scores
        )
        return [scores.get(index, 0.0) for index in range(output_count)]

    def _get_class_index(self, answer: Answer) -> int:
        answer = answer.label if isinstance(answer, LabelledScores) else answer
        if not isinstance(answer, str):
            raise InvalidAnswerError(f"it answered {self._format_value(answer)} instead of a label")
        index = self._class_indices.get(
            normalise_label(answer), self._class_indices.get(normalise_label(UNLISTED_CLASS))
        )
        if index is None:
            raise InvalidAnswerError(
                f"it answered {self._format_value(answer)}, but its classes are "
                f"{', '.join(self.outputs)}"
            )
        return index


def _is_in_unit_interval(scores: NDArray[Any]) -> bool:
    return bool(((scores >= 0) & (scores <= 1 + 1e-6)).all())
