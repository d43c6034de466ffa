"""Measure each perturbation as a whole from a scan's own samples, without a query."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from textattack_dala.evaluation.bugs.inputs import BugFlip, RowPool, Scope
from textattack_dala.evaluation.bugs.measurement import RuleMeasurement
from textattack_dala.storage.bugs import Rule

MAX_RETAINED_ROWS = 5_000
"""The edits of a flip are retained for about this many rows, divided among the classes."""
MIN_RETAINED_ROWS_PER_CLASS = 200
_PERTURBATIONS_BY_EDIT_KIND = {"obfuscation": "disguise"}


def measure_perturbations(
    flips: Iterable[BugFlip], pool: RowPool, names: Sequence[str]
) -> tuple[list[RuleMeasurement], list[BugFlip]]:
    """Read `flips` once. Return the measurements, and the flips of a bounded sample of the rows.

    `names` are the perturbations of `BugRow.sample_counts`. An attack's flips give no measurement.
    """
    rows_per_class = max(
        MAX_RETAINED_ROWS // len(pool.class_positions), MIN_RETAINED_ROWS_PER_CLASS
    )
    last_positions = {
        head_class: positions[:rows_per_class][-1]
        for head_class, positions in pool.class_positions.items()
    }
    flip_counts: dict[tuple[str, Scope], Counter[int]] = defaultdict(Counter)
    retained_flips = []
    for flip in flips:
        if (position := pool.positions.get(flip.source_index)) is None or not flip.edits:
            continue
        classes = pool.list_classes(position, flip.heads)
        if any(position <= last_positions[head_class] for head_class in classes):
            retained_flips.append(_rename_kinds(flip))
        if flip.perturbation and pool.rows[position].sample_counts:
            for scope in (*classes, None):
                flip_counts[flip.perturbation, scope][position] += 1
    measurements = {}
    for (name, scope), counts in flip_counts.items():
        name_index = names.index(name)
        positions = [
            position
            for position in pool.list_positions(scope)
            if pool.rows[position].sample_counts[name_index]
        ]
        measurements[name, scope] = RuleMeasurement(
            Rule(operation="perturb", kind=name),
            scope,
            positions,
            visited_count=len(positions),
            row_count=len(positions),
            flip_fractions={
                position: count / pool.rows[position].sample_counts[name_index]
                for position, count in counts.items()
            },
        )
    for flip in retained_flips:
        position = pool.positions[flip.source_index]
        for scope in (*pool.list_classes(position, flip.heads), None):
            if measurement := measurements.get((flip.perturbation or "", scope)):
                measurement.flip_edits.setdefault(position, flip.edits)
    return list(measurements.values()), retained_flips


def get_perturbation_name(edit_kind: str) -> str:
    """Return the name of the perturbation that makes edits of `edit_kind`, if there is one."""
    return _PERTURBATIONS_BY_EDIT_KIND.get(edit_kind, edit_kind)


def _rename_kinds(flip: BugFlip) -> BugFlip:
    """Name each edit after the perturbation that can repeat it on another row."""
    edits = (
        edit._replace(kind=flip.perturbation or get_perturbation_name(edit.kind))
        for edit in flip.edits
    )
    return flip._replace(edits=tuple(edits))
