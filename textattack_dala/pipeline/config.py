"""The configuration from which `build_pipeline` assembles a pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from more_itertools import always_iterable

from textattack_dala.detectors import CalibratedDetector
from textattack_dala.edits import EditKind
from textattack_dala.kit import Kit
from textattack_dala.pipeline.detection import CleanRows
from textattack_dala.pipeline.edit_selection import EditSelection
from textattack_dala.pipeline.options import Grading
from textattack_dala.pipeline.sources import RowSource
from textattack_dala.search.settings import (
    DEFAULT_PRESET,
    PRESETS,
    AimAt,
    SearchSettings,
    build_search_settings,
)
from textattack_dala.storage.settings import RunSettings
from textattack_dala.victims import Victim
from textattack_dala.victims.factory import ModelSource
from textattack_dala.victims.options import VictimOptions


@dataclass(frozen=True, kw_only=True)
class PipelineConfig:
    """A caller's request. A field with no docstring is the `api.attack` argument of that name."""

    model: ModelSource
    victim: VictimOptions = field(default_factory=VictimOptions)
    score_only: bool = False
    trust_remote_code: bool = False
    is_model_from_user: bool = True
    """False if `model` was read from a stored run. It must then be neither code nor a URL."""
    response_cache_directory: Path | None = None
    kit: Kit | str | Path | None = None
    fit_kit: Callable[[Victim], Path | None] | None = None
    """Fits a kit to the opened victim and returns its directory, which overrides `kit`."""

    data: RowSource | None = None
    """None under TextAttack, which supplies the rows one at a time."""
    clean_rows: CleanRows = field(default_factory=CleanRows)
    """Calibrates the detectors when `data` is None."""

    preset: str | SearchSettings = DEFAULT_PRESET
    """A `SearchSettings` is complete: of this group, only the next two fields apply to it."""
    edits: Sequence[str | EditKind] | EditSelection | None = None
    paraphrases: str | Path | None = None
    adapter: bool = True
    aim: Sequence[str] | None = None
    aim_at: AimAt = "edge"
    target: str | int | None = None
    """A string is parsed as --target is. An integer is a class index."""
    protect: Sequence[str] = ()
    edit_columns: Sequence[str] | Sequence[int] | None = None
    """Column names or, when `data` is None, column indexes. None allows every column."""
    findings_per_row: int = 1
    query_budget: int | None = None
    unmasked: bool = False
    seed: int = 0

    grading: Grading = field(default_factory=Grading)
    default_detectors: bool = True
    """Whether to build the default detectors in addition to those of `aim`."""
    calibrated_detectors: Sequence[CalibratedDetector] = ()
    previous_settings: RunSettings | None = None
    """The settings of the run that is being graded again."""

    def __post_init__(self) -> None:
        if isinstance(self.preset, str):  # Reject invalid values before any model is loaded.
            build_search_settings(
                self.preset,
                aim_at=self.aim_at,
                findings_per_row=self.findings_per_row,
                query_budget=self.query_budget,
            )

    @property
    def preset_settings(self) -> SearchSettings:
        return PRESETS[self.preset] if isinstance(self.preset, str) else self.preset

    @property
    def aimed_detector_names(self) -> tuple[str, ...]:
        return self.preset_settings.aim if self.aim is None else tuple(always_iterable(self.aim))

    @property
    def must_evade(self) -> bool:
        """Whether the caller named the detectors, so that a finding must pass them."""
        return bool(self.aim)

    @property
    def language_code(self) -> str | None:
        """None selects the kit's language."""
        return self.grading.language if isinstance(self.preset, str) else self.preset.language
