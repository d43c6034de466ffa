"""The public functions. Each implements the `dala` command of the same name.

They are imported on first use, so that a function that needs no model does not import torch.
"""

lazy from .attacking import attack, benchmark
lazy from .augmenting import AugmentCounts, augment
lazy from .comparing import compare
lazy from .defaults import (
    DataOptions,
    FitSettings,
    Gate,
    Grading,
    HardenSettings,
    Layout,
    ServerOptions,
    VictimOptions,
)
lazy from .defences import normaliser
lazy from .fitting import fit
lazy from .hardening import Hardened, harden
lazy from .paraphrasing import ParaphraseCounts, paraphrase
lazy from .regression import replay
lazy from .results import score, transfer
lazy from .reviews import review
lazy from .runs import Record, Run, Summary, export, report
lazy from .scanning import Scan, ScanSummary, scan

__all__ = [
    "AugmentCounts",
    "DataOptions",
    "FitSettings",
    "Gate",
    "Grading",
    "HardenSettings",
    "Hardened",
    "Layout",
    "ParaphraseCounts",
    "Record",
    "Run",
    "Scan",
    "ScanSummary",
    "ServerOptions",
    "Summary",
    "VictimOptions",
    "attack",
    "augment",
    "benchmark",
    "compare",
    "export",
    "fit",
    "harden",
    "normaliser",
    "paraphrase",
    "replay",
    "report",
    "review",
    "scan",
    "score",
    "transfer",
]
