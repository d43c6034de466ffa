"""A transformers sequence classifier as a victim."""

import logging
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Span, Text, is_blank
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.masked_lm import select_masked_lm
from textattack_dala.inference.predictions import Predictions
from textattack_dala.inference.readings import Readings
from textattack_dala.inference.runtime import describe_hardware
from textattack_dala.victims.base import ReadFunction, Victim
from textattack_dala.victims.options import CacheMode, VictimSettings
from textattack_dala.victims.spec import VictimSpec
from textattack_dala.victims.window import find_visible_spans

logger = logging.getLogger(__name__)
FIDELITY_CHECK_ROW_COUNT = 4


def build_transformers_victim(spec: VictimSpec) -> TransformersVictim:
    classifier = Classifier.from_pretrained(
        spec.name,
        spec.trust_remote_code,
        positive=spec.options.positive,
        threshold=spec.options.threshold,
        allow_multi_label=spec.allow_multi_label,
    )
    return TransformersVictim(classifier, spec.score_only)


class TransformersVictim(Victim):
    form = "transformers"

    def __init__(self, classifier: Classifier, score_only: bool = False) -> None:
        self.classifier, self.score_only = classifier, score_only
        tokenizer = classifier.tokenizer
        self.decision = classifier.decision
        self.capabilities = frozenset({"scores", "features"})
        self.capabilities |= set() if self.decision else {"logits"}
        self.masked_lm = select_masked_lm(classifier.model.config, tokenizer)
        self.name, self.label_names = classifier.name, classifier.label_names
        self.fingerprint = classifier.fingerprint
        self.parameter_count = classifier.model.num_parameters()
        self.special_tokens = tokenizer.all_special_tokens
        self.unknown_token = tokenizer.unk_token or self.unknown_token
        self.ignores_case = tokenizer.tokenize("A") == tokenizer.tokenize("a")
        self._is_checked = False
        self._cached_readings: ChainMap[Text, Readings] = ChainMap()

    @property
    def settings(self) -> VictimSettings:
        corrects_typos = bool(self.classifier.tokenizer.init_kwargs.get("corrects_typos"))
        return super().settings.model_copy(update={"corrects_typos": corrects_typos})

    def read(self, texts: Sequence[Text]) -> Readings:
        if not any(text in self._cached_readings for text in texts):
            return self._run_model(texts)
        uncached_texts = [text for text in texts if text not in self._cached_readings]
        readings_by_text = self._cached_readings.new_child(
            self._compute_readings_by_text(uncached_texts)
        )
        return Readings.from_parts([readings_by_text[text] for text in texts])

    def predict(self, texts: Sequence[Text], cache_mode: CacheMode = "any") -> Predictions:
        batches = [[text] for text in texts] if cache_mode == "unbatched" else [texts]
        model, decision = self.classifier.packed_model, self.decision
        with self._convert_input_errors():
            outputs = np.concatenate([model.compute_head_outputs(batch) for batch in batches])
        logits = decision.compute_logits(outputs) if decision else outputs
        return Predictions.from_logits(logits, True, decision, outputs)

    def read_individually(self, texts: Sequence[Text]) -> Readings:
        return Readings.from_parts([self._run_model([text]) for text in texts])

    def cache_readings(self, texts: Sequence[Text]) -> None:
        with suppress(DalaError):  # A later `read` identifies the failing row.
            self._cached_readings = ChainMap(self._compute_readings_by_text(texts))

    def _run_model(self, texts: Sequence[Text], is_screening: bool = False) -> Readings:
        with self._convert_input_errors():
            if is_screening:
                return self.classifier.screening_model.classify_on_device(texts)
            return self.classifier.packed_model.classify_texts(texts)

    @contextmanager
    def _convert_input_errors(self) -> Iterator[None]:
        try:
            yield
        except (IndexError, RuntimeError) as error:
            # torch raises these for an invalid input, such as a token ID outside the vocabulary.
            raise DalaError(f"{self.name} raised {type(error).__name__}: {error}") from error

    def _compute_readings_by_text(self, texts: Sequence[Text]) -> dict[Text, Readings]:
        if not texts:
            return {}
        return dict(zip(texts, self._run_model(texts).split_rows(), strict=True))

    def check_fidelity(self, texts: Sequence[Text]) -> None:
        """Check a sample once. Half of its first text is added, so that lengths always differ."""
        if not self._is_checked and (
            sample := [text for text in texts if not is_blank(text)][:FIDELITY_CHECK_ROW_COUNT]
        ):
            self.classifier.check_batch_consistency(
                [*sample, tuple(part[: len(part) // 2 + 1] for part in sample[0])]
            )
            self._is_checked = True
            logger.info(describe_hardware())

    @property
    def low_precision_reader(self) -> ReadFunction | None:
        if self.score_only or self.classifier.screening_model is self.classifier:
            return None
        return partial(self._run_model, is_screening=True)

    @property
    def gradient_model(self) -> Classifier | None:
        if self.score_only or self.classifier.is_offloaded:
            return None
        return (
            self.classifier.screening_model
            if self.low_precision_reader
            else self.classifier.packed_model
        )

    def get_visible_spans(self, text: Text) -> list[Span]:
        encoding = self.classifier.encode_texts([text])[0]
        return find_visible_spans(text, encoding, self.classifier.batcher.window)
