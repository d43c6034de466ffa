"""HTTP client with caching, batching, concurrency, rate limiting and retries."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import tenacity
from more_itertools import chunked, divide

from textattack_dala.domain.errors import DalaError, ModelUnavailableError
from textattack_dala.domain.files import compute_digest
from textattack_dala.victims.credentials import (
    VARIABLE_PREFIX,
    NamedValue,
    get_url_identity,
    list_header_values,
    list_url_values,
    parse_url,
    read_headers,
    redact_url,
)
from textattack_dala.victims.options import CacheMode, ServerOptions
from textattack_dala.victims.redactor import Redactor
from textattack_dala.victims.response_cache import ResponseCache
from textattack_dala.victims.server_errors import (
    MalformedResponseError,
    NoResponseError,
    RefusedRequestError,
    RetryableError,
)
from textattack_dala.victims.transport import Response, Transport, TransportFailure

logger = logging.getLogger(__name__)
INITIAL_RETRY_DELAY, MAX_RETRY_DELAY = 0.5, 120.0
"""In seconds. The delay doubles with each retry, unless the server requests a longer one."""
MAX_MALFORMED_ATTEMPTS = 3
"""Applies until a reply has been parsed: before that, the likely cause is a wrong option."""
REFUSAL_STATUSES = (400, 413, 422, 424)
"""text-embeddings-inference sends 424 when the model fails on an input."""

type Exchange = Callable[[list[Any]], Sequence[Any]]
"""Posts a batch, and returns a JSON value or a `DalaError` for each item."""
type Batch = dict[bytes, Any]
"""Items by their cache keys."""


class ServerClient:
    """`identity` covers everything that determines an answer, other than the URL and the item.

    `make_item` turns a sentence into an item, for health checks. `body_values` are the constants
    of the request body, which may hold a key. A key must not be reachable from any exception, so
    errors about a response are raised outside the `except` block that detected them.
    """

    def __init__(
        self,
        address: str,
        identity: str,
        options: ServerOptions,
        cache_directory: Path | None,
        make_item: Callable[[str], Any] = str,
        body_values: Iterable[NamedValue] = (),
        variable_prefix: str = VARIABLE_PREFIX,
    ) -> None:
        self._variable_prefix = variable_prefix
        url, headers = parse_url(address), read_headers(variable_prefix)
        self.name, self.options, self._make_item = redact_url(url), options, make_item
        self.identity = compute_digest([get_url_identity(url), identity])
        self.cache_namespace = self.identity
        self.redactor = Redactor(
            [*list_header_values(variable_prefix), *list_url_values(url), *body_values]
        )
        self.response_cache = ResponseCache(cache_directory)
        self._transport = Transport(url, headers, options.timeout, self.redactor)
        self._rate_lock, self._next_request_time = threading.Lock(), 0.0
        self._cancelled = threading.Event()
        self._max_batch_size = options.texts_per_request
        if cached_count := len(self.response_cache):
            logger.info(
                "Resuming with %s answers stored in %s. If the server's model has changed since, "
                "choose another --out.",
                f"{cached_count:,}",
                cache_directory,
            )
        self._has_answered, self._is_warm = bool(cached_count), False

    def fetch_answers(
        self, items: Sequence[Any], exchange: Exchange, batch_size: int, mode: CacheMode = "any"
    ) -> list[Any]:
        """Return an answer for each item, and send only those that are not cached."""
        keys = [self._get_cache_key(item) for item in items]
        cache = ResponseCache(None) if mode == "bypass" else self.response_cache
        answers = cache.get_answers(keys, unbatched=mode == "unbatched")
        missing = {key: item for key, item in zip(keys, items, strict=True) if key not in answers}
        self._cancelled.clear()
        batch_size = 1 if mode == "unbatched" else min(batch_size, self._max_batch_size)
        batches = map(dict, chunked(missing.items(), batch_size))
        # Some servers load their model at the first request, and fail on concurrent ones.
        if missing and not self._is_warm:
            answers |= self._fetch_batch(next(batches), exchange, cache)
            self._is_warm = True
        with ThreadPoolExecutor(self.options.concurrency) as pool:
            futures = [pool.submit(self._fetch_batch, batch, exchange, cache) for batch in batches]
            try:
                for future in as_completed(futures):
                    answers |= future.result()
            finally:  # Requests in flight still complete, and their answers are cached.
                self._cancelled.set()
                pool.shutdown(cancel_futures=True)
        return [answers[key] for key in keys]

    def fetch_property(self, name: str, detect: Callable[[], str]) -> Any:
        """Return a cached property of the server, or else call `detect` with retries."""
        key = self._get_cache_key({"property": name})
        if cached := self.response_cache.get_property(key):
            return cached
        self._cancelled.clear()
        if isinstance(value := self._call_with_retries(detect), RetryableError):
            raise self._build_outage_error(value)
        self.response_cache.set_property(key, value)
        return value

    def post_request(self, body: Any, query_count: int) -> Response:
        """Send one request, and return its response whatever the status."""
        self._wait_for_rate_limit()
        if not self.response_cache.reserve_queries(query_count, self.options.max_queries):
            raise ModelUnavailableError(
                f"The limit of {self.options.max_queries:,} queries is reached. Rerun the command "
                "with a higher --max-queries to resume."
            )
        result = self._transport.post_json(body)
        if isinstance(result, TransportFailure):
            self.response_cache.reserve_queries(0 if result.was_sent else -query_count)
            raise (NoResponseError if result.is_retryable else RefusedRequestError)(result.message)
        if result.status == 429:
            self.response_cache.reserve_queries(-query_count)
        return result

    def check_status(self, response: Response) -> None:
        """Raise the error that the status of `response` maps to, if any."""
        if response.is_success:
            return
        status = response.status
        if status in (401, 403):  # Such a reply may quote a part of the key.
            raise ModelUnavailableError(
                f"{self.name} answered HTTP {status}. Set ${self._variable_prefix}_API_KEY or "
                f"${self._variable_prefix}_HEADERS."
            )
        message = f"HTTP {status}: {self.redactor.quote_text(response.text)}".strip(": ")
        if status in REFUSAL_STATUSES:
            raise RefusedRequestError(f"it refused the request ({message})")
        if status not in (408, 429) and status < 500:
            raise ModelUnavailableError(f"{self.name} answered {message}. Check the URL.")
        raise RetryableError(message, response.get_retry_delay(), may_depend_on_input=status == 500)

    def _get_cache_key(self, item: Any) -> bytes:
        return bytes.fromhex(compute_digest([self.cache_namespace, item]))

    def _fetch_batch(
        self, batch: Batch, exchange: Exchange, cache: ResponseCache
    ) -> dict[bytes, Any]:
        try:
            result = self._call_with_retries(lambda: exchange(list(batch.values())))
        except RefusedRequestError:
            if len(batch) == 1:
                raise
            result = None
        if result is None:
            return self._fetch_halves(batch, exchange, cache)
        if isinstance(result, RetryableError):
            if result.may_depend_on_input and self._is_healthy(exchange):
                raise DalaError(f"it fails on this text, and answers others ({result})")
            raise self._build_outage_error(result)
        results = dict(zip(batch, result, strict=True))
        answers = {
            key: answer for key, answer in results.items() if not isinstance(answer, DalaError)
        }
        cache.add_answers(answers, unbatched=len(batch) == 1)
        self._has_answered = True
        if failed_keys := results.keys() - answers.keys():
            raise results[failed_keys.pop()]
        return answers

    def _fetch_halves(
        self, batch: Batch, exchange: Exchange, cache: ResponseCache
    ) -> dict[bytes, Any]:
        """Bisect a refused batch. If no single item is refused, the cause was its size."""
        first_half, second_half = map(dict, divide(2, batch.items()))
        answers = self._fetch_batch(first_half, exchange, cache)
        answers |= self._fetch_batch(second_half, exchange, cache)
        self._max_batch_size = min(self._max_batch_size, len(first_half))
        return answers

    def _is_healthy(self, exchange: Exchange) -> bool:
        """Send a text that no cache in front of the server can hold."""
        item = self._make_item(f"Is the meeting in room {uuid.uuid4().int % 10**6}?")
        return not isinstance(self._call_with_retries(lambda: exchange([item])), RetryableError)

    def _call_with_retries[T](self, request: Callable[[], T]) -> T | RetryableError:
        """Return the result of `request`, or the error of its last attempt."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(RetryableError),
            stop=self._should_stop,
            wait=_compute_retry_delay,
            sleep=self._sleep,
            retry_error_callback=_get_error,
        )
        return retrying(request)

    def _build_outage_error(self, error: RetryableError) -> ModelUnavailableError:
        return ModelUnavailableError(
            f"{self.name} failed after retries ({error}). Its answers so far are cached; rerun "
            "the command to resume."
        )

    def _should_stop(self, state: tenacity.RetryCallState) -> bool:
        is_malformed = isinstance(_get_error(state), MalformedResponseError)
        if is_malformed and not self._has_answered:
            return state.attempt_number >= min(MAX_MALFORMED_ATTEMPTS, self.options.retries + 1)
        return state.attempt_number > self.options.retries

    def _wait_for_rate_limit(self) -> None:
        with self._rate_lock:
            self._sleep(self._next_request_time - time.monotonic())
            interval = 1 / (self.options.rate_limit or float("inf"))
            self._next_request_time = time.monotonic() + interval

    def _sleep(self, seconds: float) -> None:
        if self._cancelled.wait(max(seconds, 0)):
            raise ModelUnavailableError("Cancelled, because a concurrent request failed.")


def _get_error(state: tenacity.RetryCallState) -> Any:
    assert state.outcome
    return state.outcome.exception()


def _compute_retry_delay(state: tenacity.RetryCallState) -> float:
    jitter = tenacity.wait_random(0, INITIAL_RETRY_DELAY)
    backoff = tenacity.wait_exponential(INITIAL_RETRY_DELAY) + jitter
    return min(max(backoff(state), float(_get_error(state).delay)), MAX_RETRY_DELAY)
