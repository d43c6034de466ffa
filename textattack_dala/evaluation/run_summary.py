"""Compute the summary of a stored run, and write it when the run finishes."""

from textattack_dala.domain.record import Record
from textattack_dala.domain.versions import get_package_versions
from textattack_dala.evaluation.metrics import summarise_records
from textattack_dala.evaluation.review_statistics import summarise_reviews
from textattack_dala.storage.bug_file import read_bug_results
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.settings import KitReference
from textattack_dala.storage.summary import Summary
lazy from textattack_dala.kit import Kit


def summarise_run(run_directory: RunDirectory) -> Summary:
    """Compute the summary from the stored records, reviews and bugs. Writes nothing."""
    summary = summarise_records(run_directory.read_records(), run_directory.settings)
    bug_fields = dict(read_bug_results(run_directory.path) or {})
    return summary.model_copy(update={"reviewed": summarise_reviews(run_directory), **bug_fields})


def finalise_run(run_directory: RunDirectory, kit: Kit) -> Summary:
    """Sort results.jsonl, and write kit.json and summary.json. The caller holds the lock."""
    kit_directory = str(kit.directory) if kit.directory else None
    run_directory.write_kit_reference(
        KitReference(directory=kit_directory, curves=kit.manifest.curves)
    )
    run_directory.compact_results(Record)
    summary = summarise_run(run_directory).model_copy(update={"versions": get_package_versions()})
    run_directory.write_summary(summary)
    return summary
