"""Load, merge and store the review verdicts on a run's successes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest
from textattack_dala.domain.record import Record
from textattack_dala.evaluation.review_log import Review, migrate_entry, resolve_choices
from textattack_dala.storage.review_files import (
    Choice,
    Format1Entry,
    Format1Source,
    ReviewFile,
    read_review_file,
)
from textattack_dala.storage.run_directory import REVIEWS_FILENAME, RunDirectory
from textattack_dala.storage.schemas import write_model
from textattack_dala.storage.settings import RunSettings


@dataclass(frozen=True)
class Reviews:
    """The review history of one run."""

    run_id: str
    history: dict[str, dict[str, Choice]]
    """Every choice, by finding ID and then by choice ID."""

    @staticmethod
    def load_from_run(run_directory: RunDirectory) -> Reviews:
        path = run_directory.path / REVIEWS_FILENAME
        empty = Reviews(compute_run_id(run_directory.settings), {})
        return empty.merge_entries(read_review_file(path), "run") if path.exists() else empty

    def merge_entries(
        self, entries: Iterable[Format1Entry], source: Format1Source = "file"
    ) -> Reviews:
        """Return the union of these choices and those of `entries` that belong to this run."""
        history = {finding: dict(choices) for finding, choices in self.history.items()}
        for entry in entries:
            if entry.run != self.run_id:
                continue
            choices = history.setdefault(entry.finding, {})
            if isinstance(entry, Choice):
                choice = entry
            else:
                choice = migrate_entry(entry, source, choices.values())
            stored_choice = choices.setdefault(choice.id, choice)
            if stored_choice.verdict != choice.verdict:
                raise DalaError(
                    f"Review {choice.id!r} of row {choice.row} has the verdict {choice.verdict}, "
                    f"but was stored with {stored_choice.verdict}. "
                    "A changed verdict needs a new `id`."
                )
            if choice.undone:
                choices[choice.id] = stored_choice.model_copy(update={"undone": True})
        return Reviews(self.run_id, history)

    @property
    def choices(self) -> list[Choice]:
        return [choice for choices in self.history.values() for choice in choices.values()]

    @cached_property
    def by_finding(self) -> dict[str, Review]:
        """The effective verdicts, by finding ID."""
        return {
            finding: review
            for finding, choices in self.history.items()
            if (review := resolve_choices(choices.values()))
        }

    def get_verdict(self, finding: str) -> str | None:
        return review.verdict if (review := self.by_finding.get(finding)) else None

    def save_to_run(self, run_directory: RunDirectory) -> None:
        review_file = ReviewFile(format=2, reviews=self.choices)
        write_model(run_directory.path / REVIEWS_FILENAME, review_file)

    def get_review(self, success: Record) -> Review | None:
        return self.by_finding.get(compute_finding_id(success)) if self.by_finding else None

    def is_accepted(self, success: Record) -> bool:
        return (review := self.get_review(success)) is not None and review.verdict == "accept"

    def is_finding(self, success: Record) -> bool:
        """A review overrides the judge's verdict and the detectors."""
        return self.is_accepted(success) if self.get_review(success) else success.is_finding

    def is_unjudged(self, success: Record) -> bool:
        """Whether `success` is a candidate finding with neither a judge verdict nor a review."""
        return success.is_candidate and success.valid is None and not self.get_review(success)

    def compute_sort_key(self, row_index: int) -> str:
        """Return the key of `row_index` in the run's random order, which no verdict changes."""
        return _compute_short_digest(self.run_id, row_index)


def merge_review_file(run_directories: Sequence[RunDirectory], path: Path) -> list[Reviews]:
    """Merge the file at `path` into each run's stored reviews, without writing them.

    Raises `DalaError` if the file is empty, belongs to another run, or names an unknown finding.
    """
    entries = read_review_file(path)
    stored_reviews = list(map(Reviews.load_from_run, run_directories))
    if not entries:
        raise DalaError(f"{path} holds no reviews.")
    if {entry.run for entry in entries}.isdisjoint(reviews.run_id for reviews in stored_reviews):
        raise DalaError(
            f"{path} was saved from the report of another run than {run_directories[0].path}: "
            "the model, the rows or the attack differ."
        )
    for run, reviews in zip(run_directories, stored_reviews, strict=True):
        run_entries = [entry for entry in entries if entry.run == reviews.run_id]
        finding_ids = set(map(compute_finding_id, read_successes(run))) if run_entries else set()
        if stale := [entry for entry in run_entries if entry.finding not in finding_ids]:
            raise DalaError(
                f"{path} is out of date: {run.path} does not hold {len(stale)} of the edits "
                f"that it reviews (the first is of row {stale[0].row}). Run `dala report` on it, "
                "and save the reviews again from that page."
            )
    return [reviews.merge_entries(entries) for reviews in stored_reviews]


def describe_merge(before: Reviews, after: Reviews, path: Path) -> list[str]:
    """Return a note for each result of merging `path` that its reviewer may not expect."""
    entries = read_review_file(path)
    file_reviews = Reviews(after.run_id, {}).merge_entries(entries)
    overruled_count = sum(
        file_reviews.get_verdict(finding) != after.get_verdict(finding)
        for finding, choices in file_reviews.history.items()
        if not all(choice.undone for choice in choices.values())
    )
    changed_count = sum(
        review.verdict != after.get_verdict(finding)
        for finding, review in before.by_finding.items()
    )
    counts = {
        f"Stored verdicts that {path} changed or cleared": changed_count,
        f"Choices in {path} that yield to another choice in the run": overruled_count,
    }
    notes = [f"{label}: {count:,}." for label, count in counts.items() if count]
    if conflict_count := sum(review.has_conflict for review in after.by_finding.values()):
        notes.append(
            f"Findings with conflicting verdicts: {conflict_count:,}. Both are stored. "
            'To settle them, set the report\'s Review filter to "conflicting" and answer again.'
        )
    return notes


def load_reviews(run_directory: RunDirectory, path: Path | None) -> Reviews:
    return (
        merge_review_file([run_directory], path)[0]
        if path
        else Reviews.load_from_run(run_directory)
    )


def read_successes(run_directory: RunDirectory) -> Iterator[Record]:
    return (
        record
        for row in run_directory.read_records()
        for record in row.all_records
        if record.adversarial
    )


def compute_run_id(settings: RunSettings) -> str:
    """Hash only the settings that neither `dala score` nor resuming changes."""
    # Format 1 stored the surrogate's fingerprint for a score-only victim. `dala score` corrects it.
    fingerprint = None if settings.stand_in and settings.score_only else settings.fingerprint
    attack = settings.attack, settings.edits, settings.preset, settings.query_budget, settings.seed
    victim_options = settings.victim.positive, settings.victim.threshold, settings.victim.prompt
    return _compute_short_digest(
        settings.model, fingerprint, victim_options, settings.data_digest, attack
    )


def compute_finding_id(success: Record) -> str:
    return _compute_short_digest(
        success.index, success.label, success.original, success.adversarial
    )


def _compute_short_digest(*parts: object) -> str:
    return compute_digest(parts)[:16]
