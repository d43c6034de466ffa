"""Load the objects that users name on the command line as FILE.py:NAME."""

import runpy
import sys
from pathlib import Path
from typing import Any

from textattack_dala.domain.errors import DalaError


def is_code_spec(spec: object) -> bool:
    return isinstance(spec, str) and spec.rpartition(":")[0].endswith(".py")


def load_user_object(spec: str, option: str) -> Any:
    """Run the file of `spec` with its directory on `sys.path`, and return the named object."""
    file, _, name = spec.rpartition(":")
    if not (path := Path(file).expanduser()).is_file():
        raise DalaError(f"{option} {spec}: give FILE.py:NAME, with a file that exists.")
    sys.path.append(str(path.resolve().parent))
    try:
        namespace = runpy.run_path(str(path))
    except Exception as error:
        raise DalaError(f"{option}: {file} raised {type(error).__name__}: {error}") from error
    if name not in namespace:
        raise DalaError(f"{option}: {file} defines no {name!r}.")
    return namespace[name]


def instantiate_user_class(spec: str, base_class: type, option: str) -> Any:
    user_class = load_user_object(spec, option)
    is_subclass = isinstance(user_class, type) and issubclass(user_class, base_class)
    if not (is_subclass and hasattr(user_class, "name")):
        raise DalaError(
            f"{option} {spec}: give FILE.py:CLASS, a `{base_class.__name__}` subclass "
            "with a `name`."
        )
    return user_class()
