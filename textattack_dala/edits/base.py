"""The interface of every edit kind. It imports no model library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

lazy from torch import Tensor

from textattack_dala.domain.defaults import DEFAULT_MIN_SYNONYM_LOG_ODDS
from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.domain.text import Document, Span, Text, Word
lazy from textattack_dala.edits.editable import EditableSpans, get_default_editable_spans
lazy from textattack_dala.edits.language import DEFAULT_LANGUAGE, Language
lazy from textattack_dala.inference.masked_lm import MaskedLM

# `dataclass` evaluates annotations, which would resolve the lazy imports. An alias defers that.
type HiddenStates = Tensor
type MaskedLMLoader = Callable[[], MaskedLM]
type TextLanguage = Language
type RowSpans = EditableSpans


class Candidate(NamedTuple):
    """An edit that the search may evaluate.

    Args:
        edit: The edit, with offsets into the request's text.
        prior: Candidates with a higher prior are evaluated first; 1 is a large difference.
        tag: The subtype of the edit. The adapter learns one row for each built-in kind and tag.
        group: A text takes at most one edit of a non-empty group.
        is_local: Whether the adapter reads the word at the edit's span, or else the whole text.

    Example:
        >>> Candidate(Edit(0, 0, 4, "goood", "stretch"), prior=0.5).prior
        0.5
    """

    edit: Edit
    prior: float = 0.0
    tag: str = ""
    group: str = ""
    is_local: bool = True


@dataclass(frozen=True)
class Request:
    """One row for which an edit kind generates candidates.

    Args:
        document: The row's columns, with their words and sentences.
        indexes: The indexes in `document.words` of the words that may be replaced.
        label: The row's class index.
        made: The edits already applied, if the search sends a new request for each word.
        states: [indexes, 2, hidden]: the masked LM's state at each word, unmasked and masked.
        editable_spans: The row's protected text. By default, only literals and code.

    Example:
        >>> [word.text for word in Request(Document(("a good film",)), [1]).words]
        ['good']
    """

    document: Document
    indexes: Sequence[int]
    label: int = 0
    made: Edits = ()
    states: HiddenStates | None = None
    editable_spans: RowSpans | None = None

    @property
    def text(self) -> Text:
        return self.document.text

    @cached_property
    def words(self) -> list[Word]:
        return [self.document.words[index] for index in self.indexes]

    @property
    def columns(self) -> list[int]:
        """The indexes of the columns that hold one of `words`."""
        return sorted({word.column for word in self.words})

    @property
    def sentences(self) -> list[Span]:
        """The sentences that hold one of `words`."""
        document = self.document
        indexes = {document.find_sentence_index(word.column, word.start) for word in self.words}
        return [document.sentences[index] for index in sorted(indexes)]

    def get_states(self) -> HiddenStates:
        if self.states is None:
            raise ValueError("Request.states is None: the proposer has no masked_lm.")
        return self.states

    def get_editable_spans(self) -> RowSpans:
        return self.editable_spans or get_default_editable_spans(self.text, DEFAULT_LANGUAGE)

    def select_words(self, positions: list[int]) -> Request:
        """Return the request for only the words at `positions` in `indexes`."""
        states = None if self.states is None else self.states[positions]
        indexes = [self.indexes[position] for position in positions]
        return replace(self, indexes=indexes, states=states)


@dataclass(frozen=True)
class KindContext:
    """The dependencies from which the registry builds a kind.

    Only a kind with `needs_states` calls `load_masked_lm`. `word_candidate_count` and
    `masked_share` configure `word`.
    """

    language: TextLanguage
    load_masked_lm: MaskedLMLoader | None = None
    word_candidate_count: int = 128
    masked_share: float = 0.5
    min_synonym_log_odds: float = DEFAULT_MIN_SYNONYM_LOG_ODDS

    def get_masked_lm(self) -> MaskedLM:
        if self.load_masked_lm is None:
            raise ValueError("An edit kind with needs_states requires load_masked_lm; got None.")
        return self.load_masked_lm()


class EditKind(ABC):
    """Generates candidate edits. The proposer drops those that touch protected text.

    A subclass sets `name` and implements `candidates`. It may override `certifies`,
    `is_replaceable` and `generate_candidates`.

    Example:
        >>> class Stretch(EditKind):
        ...     name = "stretch"
        ...     def candidates(self, request):
        ...         for word in request.words:
        ...             yield Candidate(self.edit(word, word.text + word.text[-1] * 2))
    """

    name: ClassVar[str]
    tags: ClassVar[Sequence[str]] = ("",)
    """Every tag of its candidates. Kits store those of built-in kinds: never rename one."""
    needs_states: ClassVar[bool] = False
    """Whether it needs the masked LM, which fills `Request.states`."""
    can_edit_names: ClassVar[bool] = False

    # The registry reads the following attributes from built-in kinds.
    sort_key: ClassVar[int] = 100
    """Orders the kinds in `--help`, in stored settings and among a row's candidates."""
    retired_tags: ClassVar[Sequence[str]] = ()
    """Tags that it no longer emits but that stored kits may contain."""
    is_language_dependent: ClassVar[bool] = False
    """Whether it relies on a dictionary or on rules of `--language`."""
    is_english_only: ClassVar[bool] = False
    is_misspelling: ClassVar[bool] = False
    """Whether a spell checker could undo its edits."""
    changes_formality: ClassVar[bool] = False
    """Whether its edits can change the label of a formality or politeness task."""
    inserts_phrase: ClassVar[bool] = False
    """Whether its edits insert words, and replace a word only to change its letter case."""
    is_paper_edit: ClassVar[bool] = False
    """Whether it is the paper's edit: the only one that a kit of format 1 was trained on, and the
    only one that works with just the masked or just the unmasked state."""

    @classmethod
    def from_context(cls, context: KindContext) -> Self:
        """Build a built-in kind. Override it if the constructor takes arguments."""
        return cls()

    @classmethod
    def has_certificate(cls) -> bool:
        """Return whether the class overrides `certifies`."""
        return cls.certifies is not EditKind.certifies

    @abstractmethod
    def candidates(self, request: Request) -> Iterable[Candidate]:
        """Generate the candidates for one row.

        Args:
            request: The row and the words in it that may be replaced.

        Returns:
            Candidates with offsets into `request.text`.
        """

    def generate_candidates(self, requests: Sequence[Request]) -> list[list[Candidate]]:
        """Generate the candidates for a batch of rows. Override it to share model calls.

        Args:
            requests: The rows. The proposer passes only those with a replaceable word.

        Returns:
            One list of candidates for each request, in order. By default, from `candidates`.
        """
        return [list(self.candidates(request)) for request in requests]

    def certifies(self, text: Text, edit: Edit) -> bool:
        """Check `edit` against the kind's certificate.

        Args:
            text: The original columns.
            edit: An edit of `text`, which another attack may have made.

        Returns:
            Whether a rule proves `edit` harmless. If not, the guard and the judge check it.
        """
        return False

    def certifies_unlabelled(self, text: Text, edit: Edit) -> bool:
        """As `certifies`, for an edit that another attack made. By default, the same check."""
        return self.certifies(text, edit)

    def resembles(self, text: Text, edit: Edit) -> bool:
        """Return whether another attack's uncertified `edit` counts as this kind in the metrics."""
        return False

    def is_replaceable(self, word: str) -> bool:
        """Return whether `word` may appear in `Request.words`."""
        return True

    def is_allowed(self, edit: Edit, editable_spans: RowSpans) -> bool:
        """Return whether `edit`, one of this kind's candidates, leaves protected text unchanged."""
        return editable_spans.is_editable(edit.span, self.can_edit_names)

    def edit(self, place: Word | Span, replacement: str) -> Edit:
        """Return an edit of this kind that replaces the word or span `place` by `replacement`."""
        return Edit(place.column, place.start, place.end, replacement, self.name)


def format_full_tag(kind_name: str, tag: str) -> str:
    """Return the tag as a kit stores it."""
    return f"{kind_name}: {tag}"
