"""The classifier under test. Lazy, so that reading a run's settings does not import torch."""

lazy from .base import Victim
lazy from .function import FunctionVictim
lazy from .transformer import TransformersVictim

__all__ = ["FunctionVictim", "TransformersVictim", "Victim"]
