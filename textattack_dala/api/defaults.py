"""The option classes of the public functions, and their default instances."""

from textattack_dala.data import DataOptions as DataOptions
from textattack_dala.data.layout import Layout as Layout
from textattack_dala.evaluation.gate import Gate as Gate
from textattack_dala.pipeline.options import Grading as Grading
from textattack_dala.training.hardening.settings import HardenSettings as HardenSettings
from textattack_dala.training.settings import FitSettings as FitSettings
from textattack_dala.victims.options import ServerOptions as ServerOptions
from textattack_dala.victims.options import VictimOptions as VictimOptions

DEFAULT_DATA_OPTIONS, DEFAULT_GRADING, DEFAULT_VICTIM_OPTIONS = (
    DataOptions(),
    Grading(),
    VictimOptions(),
)
