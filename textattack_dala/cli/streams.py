"""Standard streams that cannot issue a CI workflow command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from textattack_dala.domain.escaping import escape_workflow_commands


class _EscapingStream:
    """A proxy for a text stream that escapes workflow commands in each `write`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(escape_workflow_commands(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def escape_standard_streams() -> Iterator[None]:
    """Escape rendered output: wrapped table cells, usage errors, and what libraries print."""
    with (
        redirect_stdout(cast(TextIO, _EscapingStream(sys.stdout))),
        redirect_stderr(cast(TextIO, _EscapingStream(sys.stderr))),
    ):
        yield
