"""The settings of `dala fit`. No heavy imports, so that the command line starts quickly."""

import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, SupportsIndex

from textattack_dala.domain.defaults import DEFAULT_GUARD
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.false_alarms import DEFAULT_FALSE_ALARM_RATE, check_false_alarm_rate

ADAPTERS_BY_LOSS = {"both": ("paper", "aligned"), "aligned": ("aligned",), "paper": ("paper",)}
PAPER_SETTINGS = ("steps", "epochs", "batch_size", "learning_rate", "victim_encoder")
PAPER_LEARNING_RATE = 1e-4


@dataclass(frozen=True)
class FitSettings:
    """Settings for `fit`.

    Args:
        loss: "aligned", "paper" or "both". None trains the aligned adapter, and also the paper's if
            any of `PAPER_SETTINGS` is set.
        msp_term: Include the confidence term in the loss.
        md_term: Include the Mahalanobis term in the loss.
        guard_model: The entailment model that checks edits for meaning.
        masked_lm: The model that proposes words. None selects one for the victim.
        task: The question that a label judge is asked.
        false_alarm_rate: The fraction of clean rows that each detector flags.
        seed: The random seed.
        effort: Scales the training of both adapters. None selects it for the hardware.
        steps: The paper adapter's step count.
        epochs: The paper adapter's epoch count, which overrides `steps`.
        batch_size: The paper adapter's batch size.
        learning_rate: The paper adapter's learning rate.
        language: The language of the texts. None is English.
        victim_encoder: Initialise the paper adapter's generator from the victim's encoder.

    Example:
        settings = FitSettings(loss="both", effort=0.5)
    """

    loss: str | None = None
    msp_term: bool = True
    md_term: bool = True
    guard_model: str = DEFAULT_GUARD
    masked_lm: str | None = None
    task: str | None = None
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE
    seed: int = 0
    effort: float | None = None
    steps: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float = PAPER_LEARNING_RATE
    language: str | None = None
    victim_encoder: bool | None = None

    @property
    def adapters(self) -> tuple[str, ...]:
        has_paper_settings = any(
            getattr(self, name) != getattr(FitSettings, name) for name in PAPER_SETTINGS
        )
        return ADAPTERS_BY_LOSS[self.loss or ("both" if has_paper_settings else "aligned")]

    def __post_init__(self) -> None:
        if self.loss not in (None, *ADAPTERS_BY_LOSS):
            raise DalaError(f"--loss is one of {', '.join(ADAPTERS_BY_LOSS)}; got {self.loss!r}.")
        for name in ("msp_term", "md_term"):
            if not isinstance(value := getattr(self, name), bool):
                raise DalaError(f"{name} must be true or false; got {value!r}.")
        if not (isinstance(self.seed, SupportsIndex) and self.seed >= 0):
            raise DalaError(f"seed must be an integer >= 0; got {self.seed!r}.")
        if not (self.msp_term or self.md_term):
            raise DalaError("At least one of msp_term and md_term must be true.")
        if not isinstance(self.victim_encoder, bool | None):
            raise DalaError(f"victim_encoder must be true or false; got {self.victim_encoder!r}.")
        check_false_alarm_rate(self.false_alarm_rate)
        for name in ("effort", "steps", "epochs", "batch_size", "learning_rate"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and value > 0):
                raise DalaError(f"{name} must be a number above zero; got {value!r}.")

    @staticmethod
    def from_toml(
        config: Path | None, default_loss: str | None = None, **overrides: Any
    ) -> FitSettings:
        """Load the settings in `config`, and apply the `overrides` that are not None."""
        try:
            stored = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
        except (ValueError, RecursionError) as error:
            raise DalaError(f"{config} is not valid TOML: {error}") from error
        if unknown_keys := sorted(stored.keys() - {field.name for field in fields(FitSettings)}):
            raise DalaError(f"{config} has the unknown setting {unknown_keys[0]!r}.")
        if overrides.get("steps") is not None:
            stored.pop("epochs", None)
        stored.setdefault("loss", default_loss)
        return FitSettings(
            **stored | {key: value for key, value in overrides.items() if value is not None}
        )
