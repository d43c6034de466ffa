"""Migrate the stored records of an earlier run to the current format."""

from textattack_dala.domain.gaps import find_query_gap
from textattack_dala.domain.record import Record
from textattack_dala.storage.settings import RUN_FORMAT_VERSION, RunSettings


def migrate_record(record: Record, settings: RunSettings) -> Record:
    """Add `must_evade`, and the coverage gap that the stored query count shows."""
    if record.status == "unmeasured":  # Some runs of format 3 give searched rows this status too.
        stored_gap, record.gap, record.status = record.gap, None, "failed"
        record.set_gap(stored_gap)
    if settings.format < RUN_FORMAT_VERSION:
        for success in record.all_records:
            success.must_evade = settings.must_evade
        text = record.get_text("original")
        gap = find_query_gap(text, record.queries, settings.query_budget)
        # A normaliser that undoes every edit leaves none to send, and that row is robust.
        if not (gap == "no_edits" and settings.victim.normalise):
            record.set_gap(gap)
    return record
