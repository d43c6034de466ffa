"""The settings that, with a text, determine its samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from textattack_dala.domain.errors import DalaError


@dataclass(frozen=True)
class PerturbationConfig:
    """Selects the perturbations, and the text that they may change.

    Args:
        names: The perturbations, from `select_perturbation_names`.
        sample_count: The maximum number of samples for each row and perturbation. By default,
            each perturbation's own `sample_count`.
        seed: Combined with the text and the perturbation's name to seed each draw.
        language: The language code of the texts.
        protected: Words and phrases that are never changed.
        columns: The indexes of the editable columns, or None for all.
        parameters: Overrides of each perturbation's fields, such as `{"typo": {"rate": 0.1}}`.

    Example:
        >>> PerturbationConfig(("typo", "uppercase"), sample_count=3).seed
        0
    """

    names: tuple[str, ...]
    sample_count: int | None = None
    seed: int = 0
    language: str = "en"
    protected: tuple[str, ...] = ()
    columns: tuple[int, ...] | None = None
    parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.sample_count is not None and self.sample_count < 1:
            raise DalaError(f"sample_count must be at least 1; got {self.sample_count}.")
