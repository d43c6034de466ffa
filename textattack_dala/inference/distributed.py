"""Communication between the processes of `accelerate launch`. No-ops for a single process."""

import json
from collections.abc import Callable
from typing import Any

from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.runtime import gather_bytes, get_process_state


def gather_json(local_value: Any) -> list[Any]:
    return [json.loads(payload) for payload in gather_bytes(json.dumps(local_value).encode())]


def run_on_main_process[T](action: Callable[[], T]) -> T:
    """Run `action` on the main process, and broadcast its JSON result or its `DalaError`."""
    if get_process_state().num_processes == 1:
        return action()
    try:
        local_result = {"value": action() if get_process_state().is_main_process else None}
    except DalaError as error:
        local_result = {"error": str(error)}  # type: ignore[dict-item]
    main_result = gather_json(local_result)[0]
    if "error" in main_result:
        raise DalaError(main_result["error"])
    value: T = main_result["value"]
    return value
