"""The interface of every victim."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from textattack_dala.domain.defaults import DEFAULT_MASKED_LM
from textattack_dala.domain.text import Span, Text, get_column_spans
from textattack_dala.inference.decision import Decision
from textattack_dala.inference.predictions import OutputKind, Predictions
from textattack_dala.victims.options import CacheMode, VictimForm, VictimSettings
lazy from textattack_dala.inference.classifier import Classifier
lazy from textattack_dala.inference.readings import Readings

type ReadFunction = Callable[[Sequence[Text]], Readings]


class Victim(ABC):
    """The classifier under test.

    A subclass sets `name`, `label_names` and `fingerprint`, and implements `read`. The other
    members are optional, and make the search faster or more effective. An instance is accepted
    wherever the API takes a model.

    Attributes:
        name: The name in reports and error messages.
        label_names: The class names, in the order of the logits.
        fingerprint: A digest of the weights or, for a black box, of its answers to probe texts.
        form: How the victim is accessed. Runs store it.
        capabilities: The outputs available in addition to a label. A detector that requires any
            other output is skipped.
        score_only: Whether the search is restricted to scores, as by --score-only.
        decision: The positive label and threshold, under --positive.
        abstain_label: The label that is converted to an abstention, under --abstain.
        outputs: The class or score names inferred from answers, if the model declares none.
        prompt: The prompt's name or template, for a language model.
        masked_lm: The default masked language model for this victim.
        parameter_count: The number of parameters, or 0 if unknown.
        special_tokens: The tokenizer's special tokens.
        unknown_token: The tokenizer's token for an unknown word.
        ignores_case: Whether the tokenizer folds case.

    Example:
        >>> import torch
        >>> from textattack_dala.inference.readings import Readings
        >>> class KeywordVictim(Victim):
        ...     name, label_names, fingerprint = "keyword", ["ham", "spam"], "keyword-1"
        ...
        ...     def read(self, texts):
        ...         logits = torch.tensor([[0.5, float("prize" in text[0])] for text in texts])
        ...         return Readings(texts, logits, torch.zeros(len(texts), 0))
        >>> KeywordVictim().read([("claim your prize",), ("see you at lunch",)]).predictions
        [1, 0]
    """

    name: str
    label_names: Sequence[str]
    fingerprint: str
    form: VictimForm = "function"
    capabilities: frozenset[OutputKind] = frozenset({"scores"})
    score_only: bool = False
    decision: Decision | None = None
    abstain_label: str | None = None
    outputs: Sequence[str] = ()
    prompt: str | None = None
    masked_lm: str = DEFAULT_MASKED_LM
    parameter_count: int = 0
    special_tokens: Sequence[str] = ()
    unknown_token: str = "[UNK]"
    ignores_case: bool = False

    @abstractmethod
    def read(self, texts: Sequence[Text]) -> Readings:
        """Classify `texts` at the victim's native precision, as every reported metric requires.

        Args:
            texts: One tuple for each input, with one string or the two of a pair.

        Returns:
            One row of logits and one row of features for each of `texts`, in order.
        """

    def predict(self, texts: Sequence[Text], cache_mode: CacheMode = "any") -> Predictions:
        """Classify `texts` as `read` does, and return NumPy arrays.

        For a function or a server, this does not import torch.

        Args:
            texts: At least one tuple, each with one string or the two of a pair.
            cache_mode: "unbatched" acts as `read_individually`, and "bypass" as `read_uncached`.

        Returns:
            The class, or an abstention, and the scores of each of `texts`, in order.
        """
        read = {"any": self.read, "unbatched": self.read_individually, "bypass": self.read_uncached}
        logits = read[cache_mode](texts).logits.detach().float().cpu().numpy()
        return Predictions.from_logits(logits, "scores" in self.capabilities, self.decision)

    @property
    def multi_label_names(self) -> Sequence[str]:
        """The labels of a multi-label head that was opened without --positive, or none."""
        return self.decision.outputs if self.decision and self.decision.is_multi_label else ()

    def read_individually(self, texts: Sequence[Text]) -> Readings:
        """Send each of `texts` in a separate call or request, to confirm a finding.

        A response cache may serve only an answer that the same text got when it was sent alone.
        """
        return Readings.from_parts([self.read([text]) for text in texts])

    def read_uncached(self, texts: Sequence[Text]) -> Readings:
        """Like `read`, but bypass any response cache, to notice that the model has changed."""
        return self.read(texts)

    @property
    def is_black_box(self) -> bool:
        """Whether the weights are inaccessible, so that `fingerprint` may miss a change."""
        return self.form in ("function", "http", "endpoint")

    def check_fidelity(self, texts: Sequence[Text]) -> None:  # noqa: B027
        """Raise `DalaError` if `read` disagrees with the unmodified model on `texts`."""

    def cache_readings(self, texts: Sequence[Text]) -> None:  # noqa: B027
        """Optionally precompute the readings of `texts`, which will be read several times."""

    @property
    def settings(self) -> VictimSettings:
        decision = self.decision
        return VictimSettings(
            form=self.form,
            positive=decision.label if decision and not decision.is_multi_label else None,
            threshold=decision.threshold if decision else None,
            prompt=self.prompt,
            outputs=list(self.outputs),
        )

    def clear_response_cache(self) -> None:  # noqa: B027
        """Delete the responses that were cached for resuming."""

    def fold_spelling(self, words: str) -> str:
        """Return the same string for any two spellings that the victim cannot distinguish."""
        return words.lower() if self.ignores_case else words

    @property
    def low_precision_reader(self) -> ReadFunction | None:
        """A faster, lower-precision `read`, or None. Its tensors may be on a GPU."""
        return None

    @property
    def gradient_model(self) -> Classifier | None:
        """The model to compute gradients with, or None if they are unavailable."""
        return None

    def get_visible_spans(self, text: Text) -> list[Span]:
        """Return the span of each column of `text` that fits the context window."""
        return get_column_spans(text)
