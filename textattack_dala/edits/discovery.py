"""Finds the classes that the modules of a package define, for the registries."""

import importlib
import inspect
import pkgutil
from types import ModuleType
from typing import ClassVar, Protocol


class RegistryEntry(Protocol):
    name: ClassVar[str]
    sort_key: ClassVar[int]


def discover_subclasses[T: RegistryEntry](package: ModuleType, base: type[T]) -> dict[str, type[T]]:
    """Return the concrete subclasses of `base` in `package`, by name, in `sort_key` order."""
    classes: dict[str, type[T]] = {}
    for module_info in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        # `vars` leaves the module's lazy imports unresolved, unlike `inspect.getmembers`.
        for member in list(vars(importlib.import_module(module_info.name)).values()):
            if (
                isinstance(member, type)
                and issubclass(member, base)
                and member.__module__ == module_info.name
                and not inspect.isabstract(member)
                and classes.setdefault(member.name, member) is not member
            ):
                raise ValueError(
                    f"Two subclasses of {base.__name__} have the name {member.name!r}."
                )
    return dict(sorted(classes.items(), key=lambda item: item[1].sort_key))
