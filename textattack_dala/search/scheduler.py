"""Runs searches concurrently, so that their model calls share batches.

A search is a generator. It yields a `BatchRequest`, and is sent one response for each item. The
batches depend only on the searches, and never on timing, so a repeated run rounds identically.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple

from textattack_dala.domain.errors import ModelUnavailableError
from textattack_dala.inference.model_thread import call_model

_GENERATION_LOCK = Lock()
"""Edit kinds and the masked LM's tokenizer are not thread-safe."""


class BatchRequest(NamedTuple):
    function: Callable[[list[Any]], Sequence[Any]]
    items: list[Any]
    is_model_call: bool = True
    """False for candidate generation, which may overlap with the victim's inference."""


type SearchCoroutine[Result] = Generator[BatchRequest, list[Any], Result]


def request_batch[Item, Response](
    function: Callable[[list[Item]], Sequence[Response]],
    items: Sequence[Item],
    *,
    is_model_call: bool = True,
) -> SearchCoroutine[list[Response]]:
    """Call `function(items)`, in one batch with the other searches' requests to `function`."""
    return (yield BatchRequest(function, list(items), is_model_call)) if items else []


@dataclass
class SearchJob[Result]:
    """A search with its result or error. A batch's time is divided by item count."""

    coroutine: SearchCoroutine[Result]
    result: Result | None = None
    error: Exception | None = None
    seconds: float = 0.0
    pending_request: BatchRequest | None = None

    def resume_search(self, responses: Any) -> None:
        started, self.pending_request = time.perf_counter(), None
        try:
            self.pending_request = self.coroutine.send(responses)
        except StopIteration as stop:
            self.result = stop.value
        except ModelUnavailableError:
            raise
        except Exception as error:
            self.error = error
        self.seconds += time.perf_counter() - started


def run_searches[Result](
    searches: Sequence[SearchCoroutine[Result]], on_end: Callable[[], object] = lambda: None
) -> list[SearchJob[Result]]:
    """Run `searches` to completion, calling `on_end` for each. An error ends only its search."""
    jobs = [SearchJob(search) for search in searches]
    for job in jobs:
        job.resume_search(None)
    running_count = len(jobs)
    while True:
        queues: dict[Any, list[tuple[SearchJob[Result], list[Any]]]] = defaultdict(list)
        for job in jobs:
            if request := job.pending_request:
                queues[request.function, request.is_model_call].append((job, request.items))
        while running_count > sum(map(len, queues.values())):
            running_count -= 1
            on_end()
        if not queues:
            return jobs
        # The longest queue is dispatched first, and the others grow meanwhile.
        _dispatch_batch(*max(queues.items(), key=lambda queue: len(queue[1])))


def run_single_search[Result](search: SearchCoroutine[Result]) -> Result:
    (job,) = run_searches([search])
    if job.error:
        raise job.error
    return job.result  # type: ignore[return-value]


def _dispatch_batch(key: tuple[Any, bool], queue: list[tuple[SearchJob[Any], list[Any]]]) -> None:
    function, is_model_call = key
    items = [item for _, job_items in queue for item in job_items]

    def call_function() -> tuple[Iterator[Any], float]:
        started = time.perf_counter()
        return iter(function(items)), (time.perf_counter() - started) / len(items)

    try:
        if is_model_call:
            responses, seconds_per_item = call_model(call_function)
        else:
            with _GENERATION_LOCK:
                responses, seconds_per_item = call_function()
    except ModelUnavailableError:
        raise
    except Exception as error:
        if len(queue) == 1:
            queue[0][0].error, queue[0][0].pending_request = error, None
        else:
            for member in queue:  # Isolate the search whose item caused the error.
                _dispatch_batch(key, [member])
        return
    for job, job_items in queue:
        job.seconds += seconds_per_item * len(job_items)
        job.resume_search([next(responses) for _ in job_items])
