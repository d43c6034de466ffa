import threading
from queue import SimpleQueue

import pytest

from textattack_dala.domain.errors import ModelUnavailableError
from textattack_dala.inference.model_thread import call_model, map_overlapped

TIMEOUT = 30


@pytest.mark.parametrize("worker_count", [1, 3])
def test_models_run_in_the_calling_thread_and_results_keep_their_order(worker_count):
    def process_item(item):
        return item, [call_model(threading.get_ident) for _ in range(10 - item)][-1]

    results = list(map_overlapped(process_item, range(10), worker_count))
    assert results == [(item, threading.get_ident()) for item in range(10)]


def test_later_tasks_start_while_the_first_is_in_a_model_call():
    third_started = threading.Event()

    def process_item(item):
        if item == 2:
            third_started.set()
        return item or call_model(lambda: third_started.wait(TIMEOUT))

    assert list(map_overlapped(process_item, range(3), 2)) == [True, 1, 2]


def test_a_models_error_is_raised_in_its_task_after_the_earlier_results():
    results = map_overlapped(lambda item: call_model(lambda: 4 / item), [1, 2, 0, 4], 3)
    assert [next(results), next(results)] == [4, 2]
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize("error", [ModelUnavailableError("down"), KeyboardInterrupt()])
def test_a_fatal_error_ends_every_task_without_another_model_call(error):
    calls, ended_items, barrier = [], SimpleQueue(), threading.Barrier(3)

    def raise_error():
        calls.append(error)
        raise error

    def process_item(item):
        barrier.wait(TIMEOUT)
        try:
            call_model(raise_error)
        finally:
            ended_items.put(item)

    with pytest.raises(type(error)):
        list(map_overlapped(process_item, range(3), 3))
    assert {ended_items.get(timeout=TIMEOUT) for _ in range(3)} == {0, 1, 2}
    assert calls == [error]
