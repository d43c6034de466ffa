"""Read a checkpoint's weights, with uniform errors and without transformers' log output."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import transformers
from accelerate.utils import patch_environment
from safetensors import SafetensorError

from textattack_dala.domain.errors import DalaError, ModelUnavailableError
from textattack_dala.inference.transformers_4 import (
    IS_TRANSFORMERS_4,
    check_config_is_readable,
)


@contextmanager
def hide_weight_progress() -> Iterator[None]:
    """Hide transformers 5's bars for reading and writing weights. Download bars stay."""
    if IS_TRANSFORMERS_4:
        yield
        return
    previous_hook = transformers.logging.set_tqdm_hook(
        lambda factory, arguments, options: factory(*arguments, **options | {"disable": True})
    )
    try:
        yield
    finally:
        transformers.logging.set_tqdm_hook(previous_hook)


@contextmanager
def wrap_load_errors(name: str) -> Iterator[None]:
    """Convert load errors to `ModelUnavailableError`, and suppress unused-weight warnings."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        # Otherwise transformers requests a conversion of a .bin file, as a pull request to the
        # model's repository.
        with patch_environment(DISABLE_SAFETENSORS_CONVERSION="true"), hide_weight_progress():
            yield
    except DalaError:
        raise
    except (OSError, ValueError, SafetensorError, pickle.UnpicklingError) as error:
        hint = ""
        if "trust_remote_code" in str(error):
            hint = "\nIf you trust the code that comes with it, pass --trust-remote-code."
        raise ModelUnavailableError(f"Cannot load the model {name!r}: {error}{hint}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def load_weights(
    auto_class: Any, name: str, trust_remote_code: bool, dtype: Any = "auto", **options: Any
) -> tuple[Any, list[str]]:
    """Return the model, and the names of the weights that were initialised at random."""
    with wrap_load_errors(name):
        model, loading_info = auto_class.from_pretrained(
            name,
            dtype=dtype,
            trust_remote_code=trust_remote_code,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **options,
        )
    check_config_is_readable(name, model.config)
    # transformers 4 lists names, and transformers 5 lists (name, saved shape, expected shape).
    mismatched = (
        key if isinstance(key, str) else key[0] for key in loading_info["mismatched_keys"]
    )
    return model, sorted([*loading_info["missing_keys"], *mismatched])
