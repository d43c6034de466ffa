"""Every switch that changes the course of a row's search, resolved in one function."""

from dataclasses import dataclass

from textattack_dala.edits.editable import EditableSpans
from textattack_dala.search.criteria import Criterion
from textattack_dala.search.settings import SearchSettings
from textattack_dala.search.trial import SearchTools


@dataclass(frozen=True)
class SearchModes:
    label_only: bool
    """The victim returns no scores, so no query shows progress."""
    gradients: bool
    """The victim's gradient contributes to predicted gains."""
    screening: bool
    """A low-precision copy of the victim scores edit sets, and the victim confirms flips."""
    long_text: bool
    """The victim sees at least `long_text_word_count` words, so one text fills a batch."""
    excerpts: bool
    """A long text of one column: edit sets can leap to the maximum size, and from then on the
    edits are measured in excerpts. An excerpt of a pair would lack the other column."""
    spelled_first: bool
    """Correctly spelled edits are evaluated before misspellings, if the row has both."""
    grace_period: bool
    """An undetected flip gets one more round in which to become complete. That is useful only if
    pruning then keeps it complete."""
    aim_at_middle: bool
    """Only a complete flip ends the search early, and pruning keeps it complete."""


def resolve_modes(
    settings: SearchSettings, tools: SearchTools, spans: EditableSpans
) -> SearchModes:
    is_long_text = len(spans.visible_indexes) >= settings.long_text_word_count
    return SearchModes(
        label_only=settings.order == "flips",
        gradients=tools.gradients is not None,
        screening=tools.screen is not None,
        long_text=is_long_text,
        excerpts=is_long_text and len(spans.document.text) == 1,
        spelled_first=settings.order == "gain" and settings.thompson.spelled_share > 0,
        grace_period=settings.aim_at == "edge" and settings.pruning_criterion is Criterion.COMPLETE,
        aim_at_middle=settings.aim_at == "middle",
    )
