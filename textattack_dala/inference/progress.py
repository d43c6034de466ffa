"""Progress bars, on standard error and from the main process only."""

import os
from typing import Any

from tqdm import tqdm

from textattack_dala.domain.escaping import escape_line


def create_progress_bar(title: str, total: int, initial_count: int = 0, unit: str = "step") -> Any:
    is_disabled = os.environ.get("RANK", "0") != "0"  # Set by `accelerate launch` and `torchrun`.
    title = escape_line(title)
    return tqdm(
        desc=title,
        total=total,
        initial=initial_count,
        unit=unit,
        mininterval=2,
        disable=is_disabled,
    )
