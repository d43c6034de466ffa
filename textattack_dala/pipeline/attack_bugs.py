"""Find the bugs behind an attack's findings."""

from collections.abc import Iterable

from textattack_dala.domain.record import Record
from textattack_dala.evaluation.bugs.finder import build_attack_bug_config, find_bugs
from textattack_dala.evaluation.bugs.inputs import BugFlip, BugRow
from textattack_dala.evaluation.bugs.measurement import MIN_FLIPPED_ROW_COUNT
from textattack_dala.perturbations import PerturbationConfig
from textattack_dala.pipeline.attackers import Attacker, BatchedAttacker
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.storage.bugs import BugResults


def find_attack_bugs(
    records: Iterable[Record], attacker: Attacker, context: VictimContext
) -> BugResults | None:
    """Return None for a baseline or another tool's results, and if too few rows are correct.

    Only successes that keep the meaning suggest rules.
    """
    if not isinstance(attacker, BatchedAttacker):
        return None
    settings = attacker.attack.settings
    rows, flips, columns, query_count = [], [], [], 0
    for record in records:
        # Most queries of a long text are short excerpts, whereas a rule is measured on all of it.
        is_long_text = (record.words or 0) >= settings.long_text_word_count
        query_count += 0 if is_long_text else record.queries
        if record.status in ("succeeded", "failed", "unmeasured"):
            columns = list(record.original)
            rows.append(BugRow(record.index, record.get_text("original"), (record.label,)))
            flips += [
                BugFlip(record.index, tuple(success.get_edits()))
                for success in record.all_records
                if success.status == "succeeded" and success.valid
            ]
    if len(rows) < MIN_FLIPPED_ROW_COUNT:
        return None
    sampling = PerturbationConfig(
        (),
        seed=settings.seed,
        language=settings.language,
        protected=settings.protected,
        columns=settings.columns,
    )
    return find_bugs(
        context.victim,
        rows,
        flips,
        columns=columns,
        sampling=sampling,
        config=build_attack_bug_config(query_count, len(rows), settings.seed),
        label_names=context.label_names,
    )
