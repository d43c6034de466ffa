"""Out-of-distribution detectors. Every module of this package is imported, to register them."""

import importlib
import pkgutil

from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.calibration import CalibratedDetector, calibrate_detector
from textattack_dala.detectors.mahalanobis import Mahalanobis
from textattack_dala.detectors.perplexity import Perplexity
from textattack_dala.detectors.registry import get_detector_classes
from textattack_dala.inference.readings import Readings

for _module in pkgutil.iter_modules(__path__, prefix=f"{__name__}."):
    importlib.import_module(_module.name)

DEFAULT_DETECTOR_CLASSES = get_detector_classes(is_default=True)
"""Stored in every kit, and applied in every run."""
OPTIONAL_DETECTOR_CLASSES = get_detector_classes(is_default=False)
"""Slower, so applied only if `--aim` or `--detector` names them."""

__all__ = [
    "DEFAULT_DETECTOR_CLASSES",
    "OPTIONAL_DETECTOR_CLASSES",
    "CalibratedDetector",
    "Detector",
    "Mahalanobis",
    "Perplexity",
    "Readings",
    "calibrate_detector",
]
