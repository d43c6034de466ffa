"""Confirm each success by sending its text, and its original, to the victim alone."""

from collections.abc import Sequence

from textattack_dala.domain.record import Record
from textattack_dala.domain.text import Text
from textattack_dala.inference.predictions import NO_ANSWER
from textattack_dala.inference.readings import Readings
from textattack_dala.victims import Victim


def is_flip(label: int | None, predictions: Sequence[int], target: int | None) -> bool:
    """`predictions` are those of the original and of the edited text."""
    before, after = predictions
    return before == label and after not in (label, NO_ANSWER) and target in (None, after)


def confirm_successes(victim: Victim, rows: Sequence[Record], target: int | None) -> list[Readings]:
    """Remove each success of `rows` that does not flip alone. Return the readings of the others.

    A row that loses all of its successes gets a coverage gap, unless each was an abstention.
    """
    succeeded = [row for row in rows if row.adversarial]
    texts = [
        success.get_text(side)
        for row in succeeded
        for success in row.all_records
        for side in row.sides
    ]
    if not (texts := list(dict.fromkeys(texts))):
        return []
    readings = victim.read_individually(texts).require_finite()
    predictions = dict(zip(texts, readings.predictions, strict=True))
    confirmed_texts: set[Text] = set()
    for row in succeeded:
        successes = row.all_records
        row.confirmation_queries = 1 + len(successes)
        for success in successes:
            pair = [success.get_text(side) for side in success.sides]
            success.confirmed = is_flip(row.label, [predictions[text] for text in pair], target)
            if success.confirmed:
                confirmed_texts.update(pair)
            elif [predictions[text] for text in pair] == [row.label, NO_ANSWER]:
                row.abstention_edits = row.abstention_edits or success.edits
            elif success.adversarial:
                row.unconfirmed.append(success.adversarial)
        row.set_successes([success for success in successes if success.confirmed])
        row.set_gap("unconfirmed" if row.unconfirmed else None)
    return [
        readings.select_rows([index]) for index, text in enumerate(texts) if text in confirmed_texts
    ]
