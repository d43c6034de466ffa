"""Options that several commands take together, each group declared once.

A parameter annotated with `Annotated[T, OptionGroup(factory)]` expands to all the parameters of
`factory`, and receives its return value.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any


@dataclass(frozen=True)
class OptionGroup:
    factory: Callable[..., Any]
    excluded_options: tuple[str, ...] = ()
    """The options that this command lacks. They keep their defaults."""


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` in a function with the flat signature that typer requires."""

    @wraps(command)
    def run_command(**options: Any) -> None:
        _call_with_options(command, options)

    parameters = _collect_options(command)
    run_command.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run_command.__annotations__ = {
        name: parameter.annotation for name, parameter in parameters.items()
    }
    return run_command


def _collect_options(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    options: dict[str, inspect.Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if group := _find_option_group(parameter):
            options |= {
                option_name: option
                for option_name, option in _collect_options(group.factory).items()
                if option_name not in group.excluded_options
            }
        else:
            options[name] = parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
    return options


def _call_with_options(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if group := _find_option_group(parameter):
            arguments[name] = _call_with_options(group.factory, options)
        elif name in options:
            arguments[name] = options[name]
    return function(**arguments)


def _find_option_group(parameter: inspect.Parameter) -> OptionGroup | None:
    metadata = getattr(parameter.annotation, "__metadata__", ())
    return next((item for item in metadata if isinstance(item, OptionGroup)), None)
