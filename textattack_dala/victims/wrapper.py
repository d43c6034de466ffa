"""The base class of a victim that modifies the inputs or the answers of another."""

from abc import abstractmethod
from collections.abc import Sequence

from textattack_dala.domain.text import Span, Text
from textattack_dala.victims.base import ReadFunction, Victim
lazy from textattack_dala.inference.readings import Readings


class VictimWrapper(Victim):
    """Delegates to `inner`. It exposes no gradients unless a subclass does."""

    def __init__(self, inner: Victim) -> None:
        vars(self).update({name: getattr(inner, name) for name in Victim.__annotations__})
        self.inner = inner

    @abstractmethod
    def read_through(self, read: ReadFunction, texts: Sequence[Text]) -> Readings:
        """Return the wrapper's readings of `texts`. `read` is a read method of `inner`."""

    def read(self, texts: Sequence[Text]) -> Readings:
        return self.read_through(self.inner.read, texts)

    def read_individually(self, texts: Sequence[Text]) -> Readings:
        return self.read_through(self.inner.read_individually, texts)

    def read_uncached(self, texts: Sequence[Text]) -> Readings:
        return self.read_through(self.inner.read_uncached, texts)

    @property
    def low_precision_reader(self) -> ReadFunction | None:
        reader = self.inner.low_precision_reader
        return (lambda texts: self.read_through(reader, texts)) if reader else None

    def clear_response_cache(self) -> None:
        self.inner.clear_response_cache()

    def check_fidelity(self, texts: Sequence[Text]) -> None:
        self.inner.check_fidelity(texts)

    def fold_spelling(self, words: str) -> str:
        return self.inner.fold_spelling(words)

    def get_visible_spans(self, text: Text) -> list[Span]:
        return self.inner.get_visible_spans(text)
