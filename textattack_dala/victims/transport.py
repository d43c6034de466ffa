"""One HTTP POST, with limits on the duration and the size of its response."""

import asyncio
import logging
import math
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx2

from textattack_dala.victims.credentials import redact_url
from textattack_dala.victims.redactor import Redactor

MAX_RESPONSE_BYTES = 32 * 2**20
"""After decompression. A streamed chat completion of 32,768 tokens takes about 10 MiB."""
_REQUEST_LOGGER = logging.getLogger("httpx2")


@dataclass(frozen=True)
class Response:
    """`content` and `headers` may echo a key, so they are quoted only through a `Redactor`."""

    status: int
    headers: Mapping[str, str] = field(repr=False)
    content: bytes = field(repr=False)

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def get_retry_delay(self) -> float:
        """Return the seconds that `retry-after-ms` or `Retry-After` specifies, or 0."""
        for name, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
            with suppress(ValueError):
                if math.isfinite(delay := float(self.headers.get(name, ""))):
                    return max(delay * seconds_per_unit, 0.0)
        with suppress(ValueError, OverflowError):
            if date := parsedate_tz(self.headers.get("retry-after", "")):
                return max(mktime_tz(date) - time.time(), 0.0)
        return 0.0


@dataclass(frozen=True)
class TransportFailure:
    """Returned and not raised, because the client's exceptions hold the URL and headers."""

    message: str
    was_sent: bool = True
    is_retryable: bool = True


class Transport:
    """A thread-safe blocking client.

    Requests run on a private event loop. A socket timeout restarts with every byte received, so
    only cancellation can bound a whole response.
    """

    def __init__(
        self, url: httpx2.URL, headers: dict[str, str], timeout: float, redactor: Redactor
    ) -> None:
        self._url, self._timeout, self._redactor = url, timeout, redactor
        limits = httpx2.Limits(max_connections=None)
        self._client = httpx2.AsyncClient(headers=headers, timeout=None, limits=limits)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=_run_loop, args=(self._loop, self._client), daemon=True).start()
        weakref.finalize(self, self._loop.call_soon_threadsafe, self._loop.stop).atexit = False
        _REQUEST_LOGGER.addFilter(log_filter := _UrlLogFilter(url))
        weakref.finalize(self, _REQUEST_LOGGER.removeFilter, log_filter)

    def post_json(self, body: Any) -> Response | TransportFailure:
        return asyncio.run_coroutine_threadsafe(self._post(body), self._loop).result()

    async def _post(self, body: Any) -> Response | TransportFailure:
        content = bytearray()
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._client.stream("POST", self._url, json=body) as response,
            ):
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_RESPONSE_BYTES:
                        message = f"its reply exceeds {MAX_RESPONSE_BYTES // 2**20} MiB"
                        return TransportFailure(message, is_retryable=False)
        except TimeoutError:
            return TransportFailure(f"no complete reply within --timeout {self._timeout:g}")
        except httpx2.HTTPError as error:
            message = f"{type(error).__name__}: {self._redactor.quote_text(str(error))}"
            return TransportFailure(message, was_sent=not isinstance(error, httpx2.ConnectError))
        return Response(response.status_code, response.headers, bytes(content))


def _run_loop(loop: asyncio.AbstractEventLoop, client: httpx2.AsyncClient) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
        runner.run(client.aclose())


class _UrlLogFilter(logging.Filter):
    """httpx2 logs the whole URL of each request."""

    def __init__(self, url: httpx2.URL) -> None:
        super().__init__()
        self._url = url

    def filter(self, record: logging.LogRecord) -> bool:
        if isinstance(record.args, tuple):
            record.args = tuple(
                redact_url(argument)
                if isinstance(argument, httpx2.URL) and argument == self._url
                else argument
                for argument in record.args
            )
        return True
