"""Perturbations: ways to choose edits that never query the victim. Imports no model library."""

from textattack_dala.perturbations.base import Perturbation, Sample
from textattack_dala.perturbations.config import PerturbationConfig
from textattack_dala.perturbations.registry import (
    get_perturbation_classes,
    select_perturbation_names,
)
lazy from textattack_dala.perturbations.sampler import PerturbationSampler

__all__ = [
    "Perturbation",
    "PerturbationConfig",
    "PerturbationSampler",
    "Sample",
    "get_perturbation_classes",
    "select_perturbation_names",
]
