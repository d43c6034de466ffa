"""Binary classification by thresholding the score of one label, or of every label."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
lazy import torch

from textattack_dala.domain.errors import DalaError

DEFAULT_THRESHOLD = 0.5
ANY_LABEL = "flagged"
"""The positive class of a multi-label head that is read as a whole: some label applies."""
THRESHOLD_WITHOUT_LABEL_MESSAGE = "--threshold needs --positive, the label that it applies to."
HeadType = Literal["softmax", "sigmoid", "regression"]
_GENERIC_WORDS = frozenset(
    {"label", "0", "output", "score", "logit", "confidence", "probability", "proba", "prob", "p"}
    | {"is", "prediction", "result", "value"}
)


@dataclass(frozen=True)
class Decision:
    """A text is positive when the score of `outputs[positive]` is above `threshold`.

    With `positive=None`, it is positive when any score of a multi-label head is.
    """

    outputs: tuple[str, ...]
    positive: int | None
    threshold: float
    head: HeadType

    @staticmethod
    def from_outputs(
        model_name: str,
        outputs: Sequence[str],
        head: HeadType,
        positive: str | None,
        threshold: float | None,
        allow_multi_label: bool = False,
    ) -> Decision | None:
        """Return None for a softmax head without `positive`, which needs no threshold."""
        output_list = ", ".join(outputs)
        if positive is None and head == "softmax":
            if threshold is not None:
                raise DalaError(THRESHOLD_WITHOUT_LABEL_MESSAGE)
            return None
        if positive is None and len(outputs) == 1:
            example = outputs[0] if _split_name(outputs[0]) else "spam"
            raise DalaError(
                f"{model_name} gives one score ({output_list}). Name what a high score means, "
                f"as in `--positive {example}`, with --threshold if that is not 0.5."
            )
        if positive is None and not (allow_multi_label and head == "sigmoid"):
            raise DalaError(
                f"{model_name} is multi-label. Name the label to attack with --positive: "
                f"{output_list}."
            )
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        if head != "regression" and not 0 < threshold < 1:
            raise DalaError(f"--threshold must be a probability between 0 and 1; got {threshold}.")
        if positive is None:
            return Decision(tuple(outputs), None, threshold, head)
        if len(outputs) == 1:
            if _split_name(outputs[0]) not in ([], _split_name(positive)):
                raise DalaError(
                    f"--positive is {positive!r}, but {model_name} gives a score only for "
                    f"{output_list!r}. If that is just its top label, have it send every label's "
                    "score (`top_k=None` in transformers)."
                )
            return Decision((positive,), 0, threshold, head)
        casefolded_names = [name.casefold() for name in outputs]
        if positive.casefold() not in casefolded_names:
            raise DalaError(
                f"--positive is {positive!r}, but the labels of {model_name} are {output_list}."
            )
        return Decision(
            tuple(outputs), casefolded_names.index(positive.casefold()), threshold, head
        )

    @property
    def is_multi_label(self) -> bool:
        return self.positive is None

    @property
    def label(self) -> str:
        return ANY_LABEL if self.positive is None else self.outputs[self.positive]

    @property
    def threshold_logit(self) -> float:
        """`threshold` on the scale of the head's pre-activation outputs."""
        threshold = self.threshold
        return threshold if self.head == "regression" else math.log(threshold / (1 - threshold))

    @property
    def class_names(self) -> list[str]:
        is_binary = self.head == "softmax" and len(self.outputs) == 2
        return list(self.outputs) if is_binary else [f"not {self.label}", self.label]

    @property
    def aliases(self) -> dict[str, str]:
        """Maps each merged softmax class to the name of the negative class."""
        merged_names = [name for name in self.outputs if name not in self.class_names]
        return dict.fromkeys(merged_names if self.head == "softmax" else (), self.class_names[0])

    def compute_logits[Array: Any](self, outputs: Array) -> Array:
        """Map the head's pre-activation outputs [texts, outputs] to logits [texts, 2].

        `outputs` is a NumPy array, or a tensor, whose gradient is preserved.
        """
        is_numpy = isinstance(outputs, np.ndarray)
        library: Any = np if is_numpy else torch
        score = library.amax(outputs, 1) if self.positive is None else outputs[:, self.positive]
        margin = score - self.threshold_logit
        if self.head == "softmax":
            other_indexes = [index for index in range(len(self.outputs)) if index != self.positive]
            logsumexp: Any = np.logaddexp.reduce if is_numpy else torch.logsumexp
            margin = margin - logsumexp(outputs[:, other_indexes], 1)
        logits: Array = library.stack([sign * margin / 2 for sign in self._class_signs], 1)
        return logits

    def compute_probabilities(self, logits: NDArray[Any]) -> NDArray[Any]:
        """Invert `compute_logits`: return the head's own probability of each class.

        A regression head has none, so its result is the sigmoid of the distance to `threshold`.
        """
        offset = 0 if self.head == "regression" else self.threshold_logit
        return compute_sigmoid(2 * logits + offset * np.array(self._class_signs))

    @property
    def _class_signs(self) -> list[int]:
        return [1 if name == self.label else -1 for name in self.class_names]


def compute_sigmoid(logits: NDArray[Any]) -> NDArray[Any]:
    probabilities: NDArray[Any] = np.exp(-np.logaddexp(0, -logits))
    return probabilities


def _split_name(name: str) -> list[str]:
    """Return the words that say what an output measures: none for `LABEL_0` or `score`."""
    return [word for word in re.findall(r"[^\W_]+", name.casefold()) if word not in _GENERIC_WORDS]
