"""Read clean rows for checks and calibration, and skip those that the victim refuses."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from textattack_dala.data import DataRow, Examples
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.failures import describe_error, is_row_error
from textattack_dala.domain.text import Text
from textattack_dala.inference.predictions import NO_ANSWER_LOGIT, REFUSED, Predictions
from textattack_dala.victims.base import Victim
from textattack_dala.victims.options import CacheMode
lazy from textattack_dala.inference.readings import Readings

logger = logging.getLogger(__name__)
MAX_INITIAL_REFUSALS, MAX_LOGGED_ROWS = 50, 5


class TolerantReader:
    """Bisects a batch that fails. `errors` maps each refused text to its error message."""

    def __init__(self, victim: Victim) -> None:
        self.victim = victim
        self.errors: dict[Text, str] = {}
        self._has_answer = False

    def read(self, texts: Sequence[Text]) -> Readings:
        """Return the readings of the `texts` that the victim accepts, in order."""
        parts = self._query_with_bisection(
            lambda batch: self.victim.read(batch).require_finite(), self._drop_refused(texts)
        )
        if parts:
            return Readings.from_parts(parts)
        return Readings.from_logits([], np.zeros((0, len(self.victim.label_names))))

    def predict(self, texts: Sequence[Text], cache_mode: CacheMode = "any") -> Predictions:
        """Return one row for each of `texts`. A refused text gets the class `REFUSED`."""
        victim, unique_texts = self.victim, self._drop_refused(list(dict.fromkeys(texts)))
        parts = self._query_with_bisection(
            lambda batch: victim.predict(batch, cache_mode), unique_texts
        )
        indexes = {text: index for index, text in enumerate(self._drop_refused(unique_texts))}
        refusal = Predictions.from_logits(
            np.full((1, len(victim.label_names)), NO_ANSWER_LOGIT),
            "scores" in victim.capabilities,
            victim.decision,
            np.zeros((1, len(victim.multi_label_names))),
        )
        refusal.classes[0] = REFUSED
        predictions = Predictions.from_parts([*parts, refusal])
        return predictions.select_rows([indexes.get(text, -1) for text in texts])

    def _drop_refused(self, texts: Sequence[Text]) -> list[Text]:
        return [text for text in texts if text not in self.errors]

    def predict_classes(self, texts: Sequence[Text]) -> list[int | None]:
        """Return one class ID for each of `texts`, or None where the victim refuses it."""
        readings = self.read(texts)
        return list(map(dict(zip(readings.texts, readings.predictions, strict=True)).get, texts))

    def log_refused_rows(self, examples: Examples) -> list[DataRow]:
        """Log and return the refused rows of the whole table, not only the selected ones."""
        rows = (
            [row for row in examples.select_all_rows() if row.text in self.errors]
            if self.errors
            else []
        )
        for row in rows[:MAX_LOGGED_ROWS]:
            location = (
                f"row {row.source_index + 1} of {examples.table.name} (index {row.source_index})"
            )
            logger.warning("The victim refuses %s: %s", location, self.errors[row.text])
        if len(rows) > MAX_LOGGED_ROWS:
            logger.warning("The victim refuses %d more rows.", len(rows) - MAX_LOGGED_ROWS)
        return rows

    def _query_with_bisection[Result](
        self, query: Callable[[Sequence[Text]], Result], texts: Sequence[Text]
    ) -> list[Result]:
        if not texts:
            return []
        try:
            result = query(texts)
        except Exception as error:
            if not is_row_error(error):
                raise
            message = describe_error(error)
        else:
            self._has_answer = True
            return [result]
        if middle := len(texts) // 2:
            halves = (texts[:middle], texts[middle:])
            return [part for half in halves for part in self._query_with_bisection(query, half)]
        self.errors[texts[0]] = message
        if not self._has_answer and len(self.errors) >= MAX_INITIAL_REFUSALS:
            raise DalaError(
                f"The victim refused each of the first {len(self.errors)} rows. {message}"
            )
        return []
