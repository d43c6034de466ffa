"""The registry of built-in detectors. A new one needs only its own module in this package."""

import math
from collections.abc import Callable
from typing import NamedTuple

from textattack_dala.detectors.base import Detector


class _Registration(NamedTuple):
    sort_key: tuple[float, str]
    detector_class: type[Detector]
    is_default: bool


_REGISTRATIONS: dict[str, _Registration] = {}


def register_detector[T: type[Detector]](
    *, is_default: bool = False, sort_order: float = math.inf
) -> Callable[[T], T]:
    """Return a class decorator that registers a detector under its `name`.

    Args:
        is_default: Whether `dala fit` stores the detector in the kit, and every run applies it.
            Otherwise a run applies it only if `--detector` or `--aim` names it.
        sort_order: Its position in summaries and reports. Ties are sorted by name.
    """

    def register_class(detector_class: T) -> T:
        if (name := detector_class.name) in _REGISTRATIONS:
            raise ValueError(f"A detector named {name!r} is already registered.")
        _REGISTRATIONS[name] = _Registration((sort_order, name), detector_class, is_default)
        return detector_class

    return register_class


def get_detector_classes(*, is_default: bool) -> dict[str, type[Detector]]:
    """Return the default or the optional detector classes by name, in their sort order."""
    return {
        registration.detector_class.name: registration.detector_class
        for registration in sorted(_REGISTRATIONS.values())
        if registration.is_default == is_default
    }
