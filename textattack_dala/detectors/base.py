"""The detector interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Self

from torch import Tensor

from textattack_dala.domain.text import Text
from textattack_dala.edits.language import DEFAULT_LANGUAGE, Language
from textattack_dala.inference.readings import OutputKind, Readings
from textattack_dala.victims import Victim


class Detector(ABC):
    """Scores how far texts are from the training distribution. Higher is more anomalous.

    A subclass sets `name`, implements `score`, and overrides `fit` if it has parameters.

    Example:
        class FeatureNorm(Detector):
            name = "norm"

            def fit(self, readings, labels):
                self.mean_norm = readings.features.norm(dim=1).mean()

            def score(self, readings):
                return (readings.features.norm(dim=1) - self.mean_norm).abs()
    """

    name: ClassVar[str]
    needs: ClassVar[OutputKind | None] = None
    """The victim output that `score` requires, in addition to the label."""
    max_query_count: ClassVar[int] = 0
    """The maximum number of victim queries for scoring one text."""
    supports_gpu: ClassVar[bool] = False
    """Whether `score` accepts readings on a GPU. Otherwise they are copied to the CPU."""
    tensor_schema: ClassVar[Mapping[str, str]] = {}
    """Maps each key in a kit to the attribute that holds its tensor. The keys are part of the kit
    format and must not change. Only detectors that kits store need a schema."""
    victim: Victim
    language: Language = DEFAULT_LANGUAGE

    def bind_victim(self, victim: Victim, language: Language = DEFAULT_LANGUAGE) -> Self:
        """Set `victim` and `language`, and return `self`. Called before `fit`."""
        self.victim, self.language = victim, language
        return self

    def count_queries(self, text: Text) -> int:
        """Return the victim queries for scoring `text`. They count against the query budget of a
        search that aims at this detector."""
        return self.max_query_count

    def fit(self, readings: Readings, labels: Tensor) -> None:  # noqa: B027
        """Estimate the parameters, replacing those of any earlier fit.

        Args:
            readings: The victim's outputs for clean training rows.
            labels: [texts], the class index of each row.
        """

    @abstractmethod
    def score(self, readings: Readings) -> Tensor:
        """Compute anomaly scores.

        Args:
            readings: The texts, with the victim's outputs for them.

        Returns:
            [texts], finite. If differentiable, a search that aims at this detector uses the
            gradient.
        """

    def export_tensors(self) -> dict[str, Tensor]:
        """Return the fitted tensors under the keys of `tensor_schema`."""
        return {key: getattr(self, attribute) for key, attribute in self.tensor_schema.items()}

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> Self:
        """Restore the output of `export_tensors`. Raises `KeyError` if a key is missing."""
        for key, attribute in self.tensor_schema.items():
            setattr(self, attribute, tensors[key])
        return self
