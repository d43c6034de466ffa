"""DALA for TextAttack: edits that fool a classifier, pass its detectors and keep the meaning.

Names are imported on first use: torch takes seconds to load, and TextAttack is optional.
"""

lazy from . import api
lazy from .detectors import Detector
lazy from .domain.edit import Edit
lazy from .domain.errors import DalaError
lazy from .edits import Candidate, EditKind, Request
lazy from .inference.readings import Readings
lazy from .plugin.constraints import LabelGuard
lazy from .plugin.dataset import load_dataset
lazy from .plugin.goal import UndetectedFlip
lazy from .plugin.metrics import NASR, DALAMetrics, DetectionRate, ValidNASR
lazy from .plugin.recipe import DALA
lazy from .plugin.search import DALASearch
lazy from .plugin.transformation import (
    DisguiseEdits,
    EditTransformation,
    ParaphraseEdits,
    PhraseEdits,
    StyleEdits,
    SynonymEdits,
    TypoEdits,
    WordSwapDALA,
)
lazy from .plugin.wrappers import fit_detector

__all__ = [
    "DALA",
    "NASR",
    "Candidate",
    "DALAMetrics",
    "DALASearch",
    "DalaError",
    "DetectionRate",
    "Detector",
    "DisguiseEdits",
    "Edit",
    "EditKind",
    "EditTransformation",
    "LabelGuard",
    "ParaphraseEdits",
    "PhraseEdits",
    "Readings",
    "Request",
    "StyleEdits",
    "SynonymEdits",
    "TypoEdits",
    "UndetectedFlip",
    "ValidNASR",
    "WordSwapDALA",
    "api",
    "fit_detector",
    "load_dataset",
]
