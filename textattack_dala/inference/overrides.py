"""Temporary attribute overrides, for libraries that have no parameter for a value."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def override_attributes(target: object, /, **values: object) -> Iterator[None]:
    """Set `values` on `target` inside the block. On exit, restore or delete each attribute."""
    with ExitStack() as stack:
        for name, value in values.items():
            if hasattr(target, name):
                stack.callback(setattr, target, name, getattr(target, name))
            else:
                stack.callback(delattr, target, name)
            setattr(target, name, value)
        yield
