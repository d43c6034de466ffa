"""`dala demo`."""

from pathlib import Path

from textattack_dala.cli import options as o
from textattack_dala.cli.terminal import print_lines, show_edits, show_summary
from textattack_dala.domain.defaults import DEMO_VICTIM
lazy from textattack_dala import api
lazy from textattack_dala.data.nltk_data import ensure_stop_words
lazy from textattack_dala.kit import SHIPPED_KIT

DEMO_DATA_PATH = Path(__file__).parents[1] / "demo" / "reviews.csv"
EDITS = ("style", "phrase", "typo")
"""Without synonyms, the judge (1 GB) is not downloaded."""
QUERY_BUDGET, CHUNK_ROW_COUNT, MAX_DISPLAYED_EDIT_COUNT = 64, 6, 2


def demo(count: o.Count = None) -> None:
    """Attack a real sentiment model on a few dozen reviews, with the kit that ships for it."""
    print_lines(f"Attacking {DEMO_VICTIM}. The first run downloads four models (1.0 GB).")

    def show_finding(record: api.Record) -> None:
        if record.is_finding and len(record.edits) <= MAX_DISPLAYED_EDIT_COUNT:
            show_edits([record], ("negative", "positive"))

    ensure_stop_words(required=False)
    run = api.attack(
        DEMO_VICTIM,
        DEMO_DATA_PATH,
        kit=SHIPPED_KIT,
        edits=EDITS,
        query_budget=QUERY_BUDGET,
        rows=api.DataOptions(count=count),
        chunk_rows=CHUNK_ROW_COUNT,
        on_record=show_finding,
    )
    print_lines("")
    show_summary(run.summary)
