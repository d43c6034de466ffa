"""Failures of a request, classified by whether a retry can help."""

from textattack_dala.domain.errors import DalaError


class RetryableError(Exception):
    """A failure that may be transient. `may_depend_on_input` if one text alone can cause it."""

    def __init__(self, message: str, delay: float = 0.0, may_depend_on_input: bool = False) -> None:
        super().__init__(message)
        self.delay, self.may_depend_on_input = delay, may_depend_on_input


class MalformedResponseError(RetryableError):
    """A successful response that does not have the expected content."""


class NoResponseError(RetryableError):
    """The connection failed or timed out."""


class RefusedRequestError(DalaError):
    """The server rejects this request, so a retry would not help."""
