"""Find the credentials of a request in the environment and in its URL."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import httpx2

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest

VARIABLE_PREFIX = "DALA"
"""Of PREFIX_API_KEY and PREFIX_HEADERS. OPENAI_API_KEY must not be sent to an arbitrary host."""
MIN_KEY_LENGTH, LONG_KEY_LENGTH = 8, 16
_HEADER = re.compile(r"([\w-]+): *([ -~]+)", re.ASCII)
KEY_NAME_PATTERN = re.compile(r"(?i)key|token|secret|sig|auth|pass|^code$")
_KEY_SEGMENT = re.compile(r"(?i)(?:key|token|secret|signature|auth|password)s?(?![a-z])")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]+\d?|\d)(?:[-_.](?:[a-z]+\d?|\d))*")
_PLACEHOLDER = re.compile(r"\[hidden-[0-9a-f]{4}\]")

type NamedValue = tuple[str, str]


def read_headers(variable_prefix: str = VARIABLE_PREFIX) -> dict[str, str]:
    """Return the request headers that $PREFIX_API_KEY and $PREFIX_HEADERS define."""
    headers = list(map(_HEADER.fullmatch, _read_header_lines(variable_prefix)))
    if not all(headers):
        raise DalaError(
            f"${variable_prefix}_HEADERS must hold one `Name: value` per line, and "
            f"${variable_prefix}_API_KEY one key, both in ASCII."
        )
    return {match[1].lower(): match[2] for match in headers if match}


def parse_url(address: str) -> httpx2.URL:
    url = httpx2.URL()
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(address)
    if url.scheme not in ("http", "https") or not url.host:
        raise DalaError("The server URL must have the form http(s)://HOST/PATH.")
    return url


def redact_url(address: str | httpx2.URL) -> str:
    """Return `address` without its user info, query, and path segments that may be keys.

    A segment is replaced by 16 bits of its digest, so that two deployments keep different names.
    The function is idempotent.
    """
    url = parse_url(str(address))
    path = _get_raw_path(url)
    keys = set(_find_path_keys(path))
    path = re.sub(
        r"[^/:]+",
        lambda match: f"[hidden-{compute_digest(match[0])[:4]}]" if match[0] in keys else match[0],
        path,
    )
    # Parsing gives an empty path as "/", and stored runs have the address as it was typed.
    origin = f"{url.scheme}://{url.netloc.decode()}"
    return origin if _strip_url(url) == origin else origin + path


def get_url_identity(url: httpx2.URL) -> str:
    """Return the parts of `url` that may select the model. The result is only ever hashed."""
    public_parameters = [
        pair for pair in url.params.multi_items() if not KEY_NAME_PATTERN.search(pair[0])
    ]
    return f"{_strip_url(url)}?{httpx2.QueryParams(tuple(public_parameters))}"


def _read_header_lines(variable_prefix: str) -> list[str]:
    headers = os.environ.get(f"{variable_prefix}_HEADERS", "")
    lines = [line.strip() for line in headers.splitlines()]
    if key := os.environ.get(f"{variable_prefix}_API_KEY", "").strip():
        lines.insert(0, f"Authorization: Bearer {key}")
    return [line for line in lines if line]


def _get_raw_path(url: httpx2.URL) -> str:
    return url.raw_path.decode().partition("?")[0]


def _strip_url(url: httpx2.URL) -> str:
    return str(url.copy_with(userinfo=b"", query=None, fragment=None))


def list_header_values(variable_prefix: str = VARIABLE_PREFIX) -> Iterator[NamedValue]:
    """Yield each word of the header values that the environment defines."""
    for line in _read_header_lines(variable_prefix):
        name, _, value = line.partition(":")
        yield from ((name, word) for word in re.split(r"[\s;,]+", value))


def list_url_values(url: httpx2.URL) -> Iterator[NamedValue]:
    """Yield each part of `url` that may be a credential."""
    for parameter in url.query.decode().split("&"):
        name, separator, value = parameter.partition("=")
        value = value if separator else name
        yield from [(name, value), (name, value.replace("+", " "))]
    yield from (("path", key) for key in _find_path_keys(_get_raw_path(url)))
    if url.userinfo:
        basic_token = b64encode(f"{url.username}:{url.password}".encode()).decode()
        yield from [("user", url.username), ("password", url.password), ("token", basic_token)]


def _find_path_keys(path: str) -> Iterator[str]:
    """Yield each segment that is long, is not made of words, or follows a name such as `token`."""
    for previous, segment in pairwise(re.split(r"[/:]", path)):
        is_named = _KEY_SEGMENT.search(previous) or (
            _KEY_SEGMENT.search(segment) and len(segment) >= MIN_KEY_LENGTH
        )
        may_be_key = is_named or len(segment) >= LONG_KEY_LENGTH or is_random_string(segment)
        if segment and may_be_key and not _PLACEHOLDER.fullmatch(segment):
            yield segment


def is_random_string(value: str) -> bool:
    return len(value) >= MIN_KEY_LENGTH and " " not in value and not _WORDS.fullmatch(value)
