"""Limits on a response's duration, size and depth, and the delay before a retry."""

import gzip
import itertools
import time
import tracemalloc
from email.utils import formatdate

import pytest
from servers import answer_with_labels, open_chat_victim, open_test_victim, serve_handler

from textattack_dala import api
from textattack_dala.domain.errors import DalaError, ModelUnavailableError
from textattack_dala.victims.server import ServerClient

STATUS_LINE = b"HTTP/1.0 200 OK\r\n"


@pytest.mark.parametrize("prefix", [b"X-Padding: ", b"\r\n"], ids=["headers", "body"])
def test_the_timeout_bounds_a_whole_response(prefix):
    def stream_slowly(body, _):
        """Every byte arrives within the timeout, and the response is valid if it is awaited."""
        yield STATUS_LINE + prefix
        for _ in range(100):
            time.sleep(0.02)
            yield b" "
        yield b"\r\n\r\n" + str(answer_with_labels(body)).replace("'", '"').encode()

    with (
        serve_handler(stream_slowly) as url,
        pytest.raises(ModelUnavailableError, match=r"within --timeout 0\.2"),
    ):
        open_test_victim(url, server=api.ServerOptions(timeout=0.2, retries=0))


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["identity", "gzip", "gzip, gzip"])
def test_an_oversized_response_is_refused_in_bounded_memory(encoding):
    megabyte = b" " * 2**20
    chunks = itertools.repeat(megabyte, 1000)
    if encoding != "identity":
        content = gzip.compress(megabyte) * 1000
        chunks = [gzip.compress(content) if "," in encoding else content]
    head = STATUS_LINE + f"Content-Encoding: {encoding}\r\n\r\n".encode()
    with serve_handler(lambda *_: itertools.chain([head], chunks)) as url:
        victim = open_chat_victim(url)
        tracemalloc.start()
        try:
            with pytest.raises(DalaError, match="exceeds 32 MiB"):
                victim.read([("dinner",)])
            assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("depth", [2000, 200_000])
def test_deeply_nested_json_is_a_clear_error(depth):
    nested = "[" * depth + '"{texts}"' + "]" * depth
    with serve_handler(lambda *_: f'{{"choices": {nested}}}'.encode()) as url:
        with pytest.raises(DalaError, match="nesting depth exceeds 100"):
            open_test_victim(url)
        with pytest.raises(DalaError, match="no chat completion"):
            open_chat_victim(url).read([("dinner",)])
        with pytest.raises(DalaError, match=r"--request.*nesting depth exceeds 100"):
            open_test_victim(url, request=nested)
        with pytest.raises(DalaError, match="--answer-path is not a valid JMESPath"):
            open_test_victim(url, answer_path="(" * depth + "a" + ")" * depth)


@pytest.mark.parametrize(
    ("headers", "expected_delay"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": formatdate(1_800_000_030, usegmt=True)}, 30),
        ({"Retry-After": time.asctime(time.gmtime(1_800_000_030))}, 30),
        ({"Retry-After": "9", "retry-after-ms": "8500"}, 8.5),
        ({"Retry-After": "86400"}, 120),
        ({"Retry-After": formatdate(0, usegmt=True)}, 0),
        ({"Retry-After": "soon", "retry-after-ms": "nan"}, 0),
    ],
)
def test_the_retry_delay_follows_the_response(monkeypatch, headers, expected_delay):
    delays, failures = [], [(429, "", headers)]
    monkeypatch.setattr(ServerClient, "_sleep", lambda _, seconds: delays.append(seconds))
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    with serve_handler(
        lambda body, _: failures.pop() if failures else answer_with_labels(body)
    ) as url:
        open_test_victim(url)
    assert max(delays) == pytest.approx(expected_delay, abs=0.01)
