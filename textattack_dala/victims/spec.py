"""The arguments from which any kind of victim is built."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from textattack_dala.data.preview import Preview
from textattack_dala.victims.options import VictimOptions


@dataclass(frozen=True)
class VictimSpec:
    """`factory.open_victim` documents the fields."""

    model: Any = field(repr=False)  # A URL may hold a key.
    options: VictimOptions
    load_preview: Callable[[], Preview]
    cache_directory: Path | None
    score_only: bool
    trust_remote_code: bool
    allow_multi_label: bool = False

    @property
    def is_named(self) -> bool:
        """Whether `model` is a string or a path, as opposed to a Python object."""
        return isinstance(self.model, str | Path)

    @property
    def name(self) -> str:
        if self.is_named:
            return str(self.model)
        return getattr(self.model, "__name__", type(self.model).__name__)
