"""The titles of the metrics and outcomes of `dala compare` and `dala replay`."""

from textattack_dala.evaluation.metric_definitions import BY_KIND_PREFIX, CLEAN_ERROR
from textattack_dala.report.formatting import (
    ABSTENTION_TITLES,
    BUDGET_TITLES,
    METRIC_TITLES,
)

TITLES = {
    **METRIC_TITLES,
    **BUDGET_TITLES,
    **ABSTENTION_TITLES,
    "valid_asr_spelled": "Valid ASR, spelled",
    "valid_nasr_spelled": "Valid NASR, spelled",
    CLEAN_ERROR: "Wrong when clean",
    "unfixed": "Not fixed",
    "fixed": "Fixed",
    "still_wrong": "Still wrong",
    "newly_wrong": "Newly wrong when clean",
    "unanswered": "No answer",
}


def get_metric_title(name: str) -> str:
    return TITLES.get(name) or f"With {name.removeprefix(BY_KIND_PREFIX)} edits"
