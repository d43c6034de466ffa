"""Edit kinds: their interface and their registry. Subclass `EditKind` to add one."""

from textattack_dala.edits.base import Candidate, EditKind, Request
from textattack_dala.edits.registry import build_certified_kinds

__all__ = ["Candidate", "EditKind", "Request", "build_certified_kinds"]
