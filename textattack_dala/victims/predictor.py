"""The common interface of in-process models."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from textattack_dala.domain.text import Span, Text, get_column_spans
from textattack_dala.victims.answers import ScoreFormat

type PredictFunction = Callable[[list[Any]], Any]


class Predictor(NamedTuple):
    """`classes` is empty, and `score_format` is None, where they must be inferred from answers.

    `top_k` is the number of labels that the model returns by default.
    """

    predict: PredictFunction
    classes: Sequence[str] = ()
    score_format: ScoreFormat | None = None
    find_visible_spans: Callable[[Text], list[Span]] = get_column_spans
    top_k: int | None = None
    batch_size: int = 32
