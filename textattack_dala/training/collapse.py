"""Detect mode collapse, where the paper's adapter predicts the same few tokens at every mask."""

from collections.abc import Mapping, Sequence

TOP_TOKEN_SHARE_KEY = "commonest_share"
COLLAPSE_THRESHOLD = 0.5
COLLAPSE_WINDOW_STEPS = 10


def find_collapse_step(curves: Mapping[str, Sequence[float]]) -> int | None:
    """Return the end of the first window in which the top two tokens' mean share reaches
    `COLLAPSE_THRESHOLD`, or None.
    """
    shares = curves[TOP_TOKEN_SHARE_KEY]
    for step in range(COLLAPSE_WINDOW_STEPS, len(shares) + 1):
        if (
            sum(shares[step - COLLAPSE_WINDOW_STEPS : step])
            >= COLLAPSE_THRESHOLD * COLLAPSE_WINDOW_STEPS
        ):
            return step
    return None
