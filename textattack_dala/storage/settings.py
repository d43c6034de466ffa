"""The models of a run's settings.json and kit.json. A run resumes only with equal settings."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, JsonValue

from textattack_dala.domain.defaults import DEFAULT_AIM
from textattack_dala.victims.options import VictimSettings

RUN_FORMAT_VERSION = 3


class KitReference(BaseModel, validate_by_name=True, serialize_by_alias=True):
    """kit.json. Empty until the run has finished once."""

    directory: Annotated[str | None, Field(alias="folder")] = None
    curves: dict[str, dict[str, list[float]]] = {}


class ControlRow(BaseModel):
    """A clean row outside -n. The victim classifies it, and it is not attacked."""

    index: int
    label: int | None
    original: dict[str, str] = {}
    prediction: int | None = None
    """None if the victim refused the row."""
    error: str | None = None


class DetectorSettings(BaseModel):
    threshold: float
    nominal_false_alarm_rate: float
    from_rows: bool = False
    """Whether `threshold` was calibrated on rows of the data instead of read from a kit."""
    of_stand_in: bool = False
    """Format 1: whether it read another model's hidden states."""


class GradingSettings(BaseModel):
    detectors: dict[str, DetectorSettings]
    detectors_left_out: dict[str, str] = {}
    """Maps the name of each excluded detector to the reason."""
    finding_detectors: list[str] = ["msp", "md"]
    """The detectors that valid NASR depends on: those of --aim, or by default MSP and MD."""
    must_evade: bool = False
    """Whether --aim named `finding_detectors`, so that a finding must pass them."""
    judge: str | None = None
    """The model that checks the meaning of edits without a certificate."""
    label_judge: str | None = None
    """The model that produced `Record.judged`."""
    label_check: bool = False
    """Whether the label judge's answers count in `valid`."""
    label_judge_unfit: str | None = None
    left_out: list[str] = []
    """The kinds of edit that change the answer on this task."""


class SharedRunSettings(GradingSettings):
    """The settings that are equal in all runs of a benchmark."""

    format: int = RUN_FORMAT_VERSION
    model: str = ""
    fingerprint: str = ""
    victim: VictimSettings = VictimSettings()
    score_only: bool = False
    stand_in: str | None = None
    """The model that the kit was fitted to, where that is not the victim."""
    kit: str = ""
    data_digest: str = ""
    rows: int = 0
    columns: list[str] = []
    has_labels: bool = True
    label_names: list[str]
    task: str | None = None
    language: str = "en"
    seed: int = 0
    chunk_rows: int | None = None
    control_rows: list[ControlRow] = []
    """Measured, not configured, so this is the only key that may differ on resuming."""


class AttackSettings(BaseModel, extra="allow"):
    """The settings of one attack, which may add extra keys."""

    attack: str = ""
    edits: list[str] = []
    preset: dict[str, JsonValue] | None = None
    """The settings of the DALA search. None for any other attack."""
    guard: str | None = None
    adapted: str = ""
    query_budget: int | None = None
    notes: list[str] = []


class RunSettings(AttackSettings, SharedRunSettings):
    guard_problem: str | None = None
    """Format 1: why its label guards could not be trusted."""
    created_format: int = RUN_FORMAT_VERSION
    """The format that the attack wrote. `dala score` raises `format` and keeps this."""

    @property
    def samples_undetected(self) -> bool:
        """Whether reviews sample only undetected successes, as all did before format 3."""
        return bool(self.finding_detectors) and (self.must_evade or self.created_format < 3)

    @property
    def target_class(self) -> int | None:
        target = (self.preset or self.model_extra or {}).get("target")
        return target if isinstance(target, int) else None

    @staticmethod
    def from_parts(attack: AttackSettings, shared_settings: SharedRunSettings) -> RunSettings:
        return RunSettings(**attack.model_dump(), **shared_settings.model_dump())

    @staticmethod
    def from_stored(stored: dict[str, Any]) -> RunSettings:
        """Validate `stored`, and migrate formats 1 and 2."""
        if stored.get("format") == 2:
            # Format 2 did not record --aim. Any detectors but the default ones were named. With
            # the default ones valid ASR is assumed, which is never lower than valid NASR.
            finding_detectors = set(stored.get("finding_detectors", ()))
            default_detectors = set(DEFAULT_AIM).intersection(stored.get("detectors", ()))
            stored = stored | {
                "must_evade": bool(finding_detectors) and finding_detectors != default_detectors
            }
        if stored.get("format") in (1, 2):
            stored = stored | {"created_format": stored["format"]}
        if stored.get("format") == 1:
            # Its judge was asked for the label, and not about the meaning.
            stored = stored | {"judge": None, "label_judge": stored.get("judge")}
            stored["score_only"] = bool(stored.get("stand_in"))
        return RunSettings.model_validate(stored)
