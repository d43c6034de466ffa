"""A kit, and its storage as a directory with a JSON manifest and a safetensors file."""

import hashlib
import shlex
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from textattack_dala.detectors import DEFAULT_DETECTOR_CLASSES, CalibratedDetector
from textattack_dala.detectors.calibration import MIN_RELIABLE_ROW_COUNT
from textattack_dala.domain.defaults import DEFAULT_GUARD
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.false_alarms import DEFAULT_FALSE_ALARM_RATE
from textattack_dala.domain.files import read_json, write_atomically, write_json
from textattack_dala.domain.text import Text
from textattack_dala.victims import Victim

FORMAT_VERSION = 2
ADAPTERS = ("aligned", "paper")
MANIFEST_FILE_NAME, FITTED_ROWS = "manifest.json", "fitted_rows"
SHIPPED_KIT = Path(__file__).parents[1] / "demo" / "kit"
Tensors = dict[str, Tensor]
_MALFORMED_KIT_ERRORS = (
    AttributeError,
    FileNotFoundError,
    KeyError,
    SafetensorError,
    TypeError,
    ValidationError,
)


class Manifest(BaseModel, frozen=True, extra="allow"):
    """Format 1 also describes label guards. They are preserved as unused extra keys."""

    victim: str
    fingerprint: str
    masked_lm: str
    label_names: list[str]
    task: str | None
    columns: list[str]
    label_map: dict[str, str]
    false_alarm_rate: float
    settings: dict[str, Any]
    versions: dict[str, str]
    guard: str = DEFAULT_GUARD
    language: str = "en"
    is_mean_pooled: bool = False
    """Whether the detectors were fitted on mean-pooled hidden states. Always false in format 1."""
    edit_tags: list[str] = []
    """The tag of each row of the aligned adapter."""
    curves: dict[str, dict[str, list[float]]] = {}
    paper_collapse_step: int | None = None
    paper_has_victim_encoder: bool = False
    """Whether the paper's adapter applies to the victim's encoder instead of the masked LM's."""


@dataclass(frozen=True)
class Kit:
    """`parts` maps "aligned", "paper", "detector.NAME" and "fitted_rows" to their tensors."""

    manifest: Manifest
    parts: dict[str, Tensors]
    directory: Path | None = None
    surrogate_name: str | None = None
    """The model that the kit was fitted to, if that is not the victim."""

    @staticmethod
    def create_empty_kit(victim: Victim) -> Kit:
        """Return a kit with no adapter and no detector."""
        manifest = Manifest(
            victim=str(Path(victim.name).resolve()) if Path(victim.name).is_dir() else victim.name,
            fingerprint=victim.fingerprint,
            masked_lm=victim.masked_lm,
            label_names=list(victim.label_names),
            task=None,
            columns=[],
            label_map={},
            false_alarm_rate=DEFAULT_FALSE_ALARM_RATE,
            settings={},
            versions={},
        )
        return Kit(manifest, {})

    def has_detector(self, name: str) -> bool:
        return f"detector.{name}" in self.parts

    def build_detector(
        self, name: str, false_alarm_rate: float | None = None
    ) -> CalibratedDetector:
        if name not in DEFAULT_DETECTOR_CLASSES:
            raise DalaError(
                f"There is no detector {name!r}. The kit has {', '.join(DEFAULT_DETECTOR_CLASSES)}."
            )
        tensors = self.parts[f"detector.{name}"]
        detector = DEFAULT_DETECTOR_CLASSES[name]().load_tensors(tensors)
        rate = self.manifest.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        return CalibratedDetector(detector, tensors["clean_scores"], rate)

    def compute_training_overlap(self, texts: Sequence[Text]) -> float:
        """Return the fraction of `texts` among the detectors' training rows, or 0 if unknown."""
        hashes = self.parts.get(FITTED_ROWS, {}).get("hashes", torch.empty(0, dtype=torch.long))
        return float(torch.isin(compute_row_hashes(texts), hashes).sum()) / max(len(texts), 1)

    def copy_with_parts(self, parts: dict[str, Tensors], **manifest: Any) -> Kit:
        return Kit(self.manifest.model_copy(update=manifest), self.parts | parts)

    def get_adapter(self, name: str) -> Tensors:
        if name not in self.parts:
            raise DalaError(f"{self.describe_missing_adapter(name)}\nOr pass --no-adapter.")
        return self.parts[name]

    def describe_missing_adapter(self, adapter: str) -> str:
        """Return an error message that includes the command to add `adapter`."""
        command = f"{format_fit_command(self.manifest.victim)} --loss both"
        if self.directory:
            command += f" --out {shlex.quote(str(self.directory))}"
        cause = "the kit lacks it" if self.parts else "there is no kit"
        return f"This attack needs the {adapter} adapter, and {cause}. To add it, run:\n  {command}"

    @cached_property
    def _deduplicated_tensors(self) -> tuple[dict[str, dict[str, str]], Tensors]:
        """The hashes by part and name, and the tensors by hash, so duplicates are stored once."""
        tensors: Tensors = {}
        index: dict[str, dict[str, str]] = {}
        for part, members in sorted(self.parts.items()):
            for name, tensor in sorted(members.items()):
                cpu_tensor = tensor.detach().cpu().contiguous()
                key = hashlib.sha256(save({"": cpu_tensor})).hexdigest()[:16]
                tensors[key] = cpu_tensor.clone()
                index.setdefault(part, {})[name] = key
        return index, tensors

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(self._deduplicated_tensors[0]).encode()).hexdigest()[:16]

    def save_to_directory(self, directory: Path) -> None:
        """The manifest names the weights file and is replaced last, so the save is atomic."""
        index, tensors = self._deduplicated_tensors
        weights = directory / f"weights-{self.digest}.safetensors"
        old_files = set(directory.glob("weights-*.safetensors")) if is_kit(directory) else set()
        with write_atomically(weights) as temporary_path:
            temporary_path.write_bytes(save(tensors))
        stored = {
            "format": FORMAT_VERSION,
            "weights": weights.name,
            **self.manifest.model_dump(),
            "parts": index,
        }
        write_json(directory / MANIFEST_FILE_NAME, stored)
        for path in old_files - {weights}:
            path.unlink()

    @staticmethod
    def from_directory(directory: Path) -> Kit:
        stored = read_json(directory / MANIFEST_FILE_NAME)
        try:
            if stored.pop("format") > FORMAT_VERSION:
                raise DalaError(f"The kit {directory} is from a newer textattack-dala. Upgrade.")
            weights = directory / Path(stored.pop("weights")).name
            tensors = load(weights.read_bytes())
            parts = {
                part: {name: tensors[key] for name, key in members.items()}
                for part, members in stored.pop("parts").items()
            }
            kit = Kit(Manifest(**stored), parts, directory.resolve())
            if weights.stem != f"weights-{kit.digest}":
                raise DalaError(
                    f"The kit {directory} is damaged: its weights do not match the hash in their "
                    "file's name. Copy it again, or fit it again with --overwrite."
                )
        except _MALFORMED_KIT_ERRORS as error:
            raise DalaError(
                f"The kit {directory} is damaged ({error!r}). Fit it again with --overwrite."
            ) from error
        return kit


def build_detector_parts(detectors: Sequence[CalibratedDetector]) -> dict[str, Tensors]:
    return {
        f"detector.{calibrated.name}": calibrated.detector.export_tensors()
        | {"clean_scores": calibrated.clean_scores}
        for calibrated in detectors
    }


def build_small_sample_note(kit: Kit) -> str | None:
    row_count = len(kit.parts.get("detector.msp", {}).get("clean_scores", ()))
    if not 0 < row_count < MIN_RELIABLE_ROW_COUNT:
        return None
    return (
        f"The detectors' thresholds rest on only {row_count} training rows, so every rate that "
        "counts detection is rough. About 1,000 make them sound."
    )


def compute_row_hashes(texts: Sequence[Text]) -> Tensor:
    """Return 32-bit hashes, which are too short to recover a text from."""
    return torch.tensor([zlib.crc32(ascii(text).encode()) for text in texts], dtype=torch.long)


def is_kit(directory: Path) -> bool:
    return (directory / MANIFEST_FILE_NAME).is_file()


def format_fit_command(victim_name: str) -> str:
    return f"dala fit --model {shlex.quote(victim_name or 'MODEL')} --train TRAINING_FILE"
