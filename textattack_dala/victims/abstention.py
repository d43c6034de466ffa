"""A victim for which one label, the value of --abstain, means that it gives no answer."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textattack_dala.data.labels import LabelMatcher, normalise_label, resolve_class_index
from textattack_dala.domain.files import compute_digest
from textattack_dala.domain.text import Text
from textattack_dala.inference.predictions import NO_ANSWER, NO_ANSWER_LOGIT, Predictions
from textattack_dala.victims.base import ReadFunction, Victim
from textattack_dala.victims.options import CacheMode, VictimSettings
from textattack_dala.victims.wrapper import VictimWrapper
lazy from textattack_dala.inference.classifier import Classifier
lazy from textattack_dala.inference.readings import Readings

logger = logging.getLogger(__name__)


class AbstainingVictim(VictimWrapper):
    """Maps predictions of the class `label` to `NO_ANSWER`.

    `label` need not be a class of a black box, which converts that answer itself. `label_names`
    are other names for the classes of `inner`, as given by --label-names.
    """

    def __init__(self, inner: Victim, label: str, label_names: Sequence[str] = ()) -> None:
        super().__init__(inner)
        self.abstain_label, self._class_index = label, None
        self.fingerprint = compute_digest([inner.fingerprint, "abstain", normalise_label(label)])
        spellings = [inner.label_names, label_names or inner.label_names]
        matcher = LabelMatcher(spellings, {})
        if inner.abstain_label is None:
            self._class_index = resolve_class_index(label, spellings, "--abstain")
        elif matcher.is_class_name(label):
            self._class_index = matcher.match_label(label, "--abstain")
        elif "scores" in inner.capabilities:
            logger.warning(
                "--abstain is %r, but %s. It applies only if the victim returns that label in "
                "place of scores.",
                label,
                matcher.describe_classes(),
            )

    def read_through(self, read: ReadFunction, texts: Sequence[Text]) -> Readings:
        readings = read(texts)
        if self._class_index is None:
            return readings
        is_abstention = readings.logits.argmax(dim=1, keepdim=True) == self._class_index
        return replace(readings, logits=readings.logits.masked_fill(is_abstention, NO_ANSWER_LOGIT))

    def predict(self, texts: Sequence[Text], cache_mode: CacheMode = "any") -> Predictions:
        predictions = self.inner.predict(texts, cache_mode)
        classes = np.where(predictions.classes == self._class_index, NO_ANSWER, predictions.classes)
        return replace(predictions, classes=classes)

    def cache_readings(self, texts: Sequence[Text]) -> None:
        self.inner.cache_readings(texts)

    @property
    def settings(self) -> VictimSettings:
        return self.inner.settings.model_copy(update={"abstain": self.abstain_label})

    @property
    def gradient_model(self) -> Classifier | None:
        return self.inner.gradient_model
