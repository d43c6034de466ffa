"""Overlaps CPU work with inference: tasks run in worker threads, and models in the calling thread.

The victim therefore gets one call at a time, in the thread that loaded it, as if there were no
workers. That matters for thread-local state, such as the current CUDA device.
"""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import count, islice
from queue import PriorityQueue
from threading import Lock
from typing import Any, NamedTuple

from textattack_dala.domain.errors import ModelUnavailableError

type ModelCall = Callable[[], Any]
_submit_call = ContextVar[Callable[[ModelCall], Any] | None]("submit_call", default=None)


class _TaskCancelled(BaseException):
    """Unwinds a worker. It is no `Exception`, so it is never recorded as a row's error."""


class _QueueEntry(NamedTuple):
    priority: tuple[float, int]
    call: ModelCall
    future: Future[Any]


def call_model[Result](call: Callable[[], Result]) -> Result:
    """Return `call()`. In a task of `map_overlapped`, the thread that started the tasks runs it."""
    submit_call = _submit_call.get()
    return submit_call(call) if submit_call else call()


class _CallQueue:
    """The calls of the oldest task come first, so that tasks finish roughly in order."""

    def __init__(self) -> None:
        self._entries, self._serial_numbers = PriorityQueue[_QueueEntry](), count()
        self._lock, self._is_closed = Lock(), False

    def submit_call(self, task_index: float, call: ModelCall) -> Future[Any]:
        future = Future[Any]()
        with self._lock:
            if self._is_closed:
                future.set_exception(_TaskCancelled())
            else:
                priority = task_index, next(self._serial_numbers)
                self._entries.put(_QueueEntry(priority, call, future))
        return future

    def run_next_call(self) -> None:
        """Block until there is a call. An unavailable model or Ctrl+C stops every task."""
        _, call, future = self._entries.get()
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
            if isinstance(error, ModelUnavailableError) or not isinstance(error, Exception):
                raise

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        while not self._entries.empty():
            self._entries.get().future.set_exception(_TaskCancelled())


def map_overlapped[Item, Result](
    process_item: Callable[[Item], Result], items: Iterable[Item], worker_count: int
) -> Generator[Result]:
    """Yield `process_item(item)` for each of `items`, in order, with `worker_count` at a time.

    A task starts as soon as any other ends, unless `worker_count` results already wait for an
    earlier one. With one worker there are no threads. Close the generator to cancel the tasks.
    """
    if worker_count == 1:
        yield from map(process_item, items)
        return
    calls, numbered_items, tasks = _CallQueue(), enumerate(items), deque[Future[Result]]()

    def run_task(index: int, item: Item) -> Result:
        _submit_call.set(lambda call: calls.submit_call(index, call).result())
        return process_item(item)

    pool = ThreadPoolExecutor(worker_count)
    try:
        while True:
            for index, item in islice(numbered_items, 2 * worker_count - len(tasks)):
                tasks.append(pool.submit(run_task, index, item))
                # An empty call wakes the loop below.
                tasks[-1].add_done_callback(lambda _: calls.submit_call(-math.inf, lambda: None))
            if not tasks:
                return
            while not tasks[0].done():
                calls.run_next_call()
            yield tasks.popleft().result()
    finally:
        calls.close()
        pool.shutdown(wait=False, cancel_futures=True)
