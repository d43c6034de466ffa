"""Dispatch --model to a kind of victim.

To add a kind, write a module with a `Victim` subclass and a function that builds it from a
`VictimSpec`, and add an entry to `VICTIM_KINDS`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.user_code import is_code_spec
from textattack_dala.inference.decision import THRESHOLD_WITHOUT_LABEL_MESSAGE
from textattack_dala.victims.base import Victim
from textattack_dala.victims.credentials import redact_url
from textattack_dala.victims.function import build_function_victim
from textattack_dala.victims.http import build_http_victim
from textattack_dala.victims.options import VictimOptions
from textattack_dala.victims.spec import VictimSpec
lazy from textattack_dala.victims.prompted import build_prompted_victim
lazy from textattack_dala.victims.transformer import build_transformers_victim

ModelSource = str | Path | Victim | Any
"""A hub name, a directory, FILE.py:NAME, a URL, or the object that such a NAME refers to."""


class VictimKind(NamedTuple):
    description: str
    matches_spec: Callable[[VictimSpec], bool]
    build_victim: Callable[[VictimSpec], Victim]
    option_names: tuple[str, ...]
    """The fields of `VictimOptions` that it accepts, of those that only some kinds do."""
    requires_trust: bool = False
    """Whether opening it runs code or sends credentials, which a stored run must not trigger."""


def is_server_url(model: str) -> bool:
    return model.lower().startswith(("http://", "https://"))


VICTIM_KINDS = (
    VictimKind(
        "a URL",
        lambda spec: is_server_url(spec.name),
        build_http_victim,
        ("positive", "request", "answer_path"),
        requires_trust=True,
    ),
    VictimKind(
        "a Python object",
        lambda spec: not spec.is_named or is_code_spec(spec.name) or spec.name.endswith(".py"),
        build_function_victim,
        ("positive",),
        requires_trust=True,
    ),
    VictimKind(
        "a prompted language model",
        lambda spec: bool(spec.options.prompt or spec.options.endpoint),
        lambda spec: build_prompted_victim(spec),
        ("prompt", "endpoint"),
    ),
    VictimKind(
        "a transformers classifier",
        lambda _: True,
        lambda spec: build_transformers_victim(spec),
        ("positive",),
    ),
)
"""The first match wins. A lambda around a lazy import defers the import of transformers."""


def open_victim(
    model: ModelSource,
    options: VictimOptions,
    load_preview: Callable[[], Preview],
    cache_directory: Path | None = None,
    *,
    score_only: bool = False,
    trust_remote_code: bool = False,
    is_from_user: bool = True,
    allow_multi_label: bool = False,
) -> Victim:
    """Build the victim that `model` specifies. A `Victim` is returned unchanged.

    Pass the result to `wrap_victim`, which applies --abstain and --normalise.

    Args:
        model: The value of --model, or a Python object.
        options: How to query the victim.
        load_preview: Returns sample rows. It is called only if the model declares no classes.
        cache_directory: The directory of a server's response cache, or None for memory.
        score_only: Whether to withhold gradients and the low-precision copy from the search.
        trust_remote_code: Whether to run code that is distributed with the model.
        is_from_user: False if `model` was read from a stored run, which may be untrusted.
        allow_multi_label: Whether a multi-label head needs no --positive. Its classes are then
            "not flagged" and "flagged", and `predict` also returns every label's score.
    """
    needs_multi_label = options.threshold is not None and options.positive is None
    if needs_multi_label and not allow_multi_label:
        raise DalaError(THRESHOLD_WITHOUT_LABEL_MESSAGE)
    if isinstance(model, Victim):
        return model
    spec = VictimSpec(
        model,
        options,
        load_preview,
        cache_directory,
        score_only,
        trust_remote_code,
        allow_multi_label,
    )
    kind = next(kind for kind in VICTIM_KINDS if kind.matches_spec(spec))
    if kind.requires_trust and not is_from_user:
        name = redact_url(spec.name) if is_server_url(spec.name) else spec.name
        raise DalaError(f"Name the run's victim again, with --model and its options: {name}.")
    _check_options(kind, options)
    victim = kind.build_victim(spec)
    if needs_multi_label and not victim.multi_label_names:
        raise DalaError(THRESHOLD_WITHOUT_LABEL_MESSAGE)
    return victim


def _check_options(kind: VictimKind, options: VictimOptions) -> None:
    for name, value in vars(options).items():
        supported = [other.description for other in VICTIM_KINDS if name in other.option_names]
        if value and supported and name not in kind.option_names:
            raise DalaError(
                f"--{name.replace('_', '-')} requires --model to be {' or '.join(supported)}; "
                f"got {kind.description}."
            )
