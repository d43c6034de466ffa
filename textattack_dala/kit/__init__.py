"""A kit: the adapters and detectors fitted to one victim."""

from textattack_dala.kit.kit import SHIPPED_KIT, Kit, Manifest

__all__ = ["SHIPPED_KIT", "Kit", "Manifest"]
