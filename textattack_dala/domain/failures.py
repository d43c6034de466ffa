"""Distinguish a row's error, due to the victim or the input, from a bug in this package."""

import sys
import traceback
from types import FrameType

from textattack_dala.domain.errors import DalaError, ModelUnavailableError

PACKAGE = __name__.partition(".")[0]
EXTENSION_CLASSES = ("Victim", "EditKind", "Detector")


def is_row_error(error: Exception) -> bool:
    """Whether `error` is due to a row's text, the victim or the user's own code.

    Any other error must stop the run: an unreachable server, or a bug in this package.
    """
    # torch cannot have raised unless it is already imported.
    device_memory_error = getattr(sys.modules.get("torch"), "OutOfMemoryError", MemoryError)
    if isinstance(error, (DalaError, MemoryError, device_memory_error)):
        return not isinstance(error, ModelUnavailableError)
    return any(_is_user_method(frame) for frame, _ in traceback.walk_tb(error.__traceback__))


def is_raised_by_package(error: Exception) -> bool:
    """Whether the innermost frame of `error` is in this package."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return _is_package_module(frame.f_globals.get("__name__", ""))


def _is_user_method(frame: FrameType) -> bool:
    """Whether `frame` is in the user's subclass of `Victim`, `EditKind` or `Detector`."""
    bases = type(frame.f_locals.get("self")).__mro__
    return not _is_package_module(frame.f_globals.get("__name__", "")) and any(
        _is_package_module(base.__module__) and base.__name__ in EXTENSION_CLASSES for base in bases
    )


def _is_package_module(name: str) -> bool:
    return name.partition(".")[0] == PACKAGE


def describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, DalaError) else f"{type(error).__name__}: {error}"


def format_traceback(error: Exception) -> str:
    """Format the frames of `error` and its causes, innermost cause first.

    Source lines and the causes' messages are omitted, because they may contain an API key.
    """
    chain: list[BaseException] = [error]
    while (cause := chain[0].__cause__) and cause not in chain:
        chain.insert(0, cause)
    lines = []
    for exception in chain:
        lines.append("Traceback (most recent call last):")
        lines += [
            f'  File "{frame.f_code.co_filename}", line {line_number}, in {frame.f_code.co_name}'
            for frame, line_number in traceback.walk_tb(exception.__traceback__)
        ]
        lines.append(type(exception).__name__ + (f": {error}" if exception is error else ""))
    return "\n".join(lines)
