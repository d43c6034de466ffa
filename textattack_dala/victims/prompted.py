"""A prompted language model as a victim: a local one, or one behind a server."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from textattack_dala.data.labels import normalise_label
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest
from textattack_dala.domain.text import Text
from textattack_dala.inference.predictions import Predictions, build_one_hot_logits
from textattack_dala.inference.prompts import Prompt
from textattack_dala.victims.base import ReadFunction, Victim
from textattack_dala.victims.chat import ChatClient
from textattack_dala.victims.options import CacheMode, VictimOptions
from textattack_dala.victims.prompts import get_prompt_classes, resolve_prompt
from textattack_dala.victims.spec import VictimSpec
lazy from textattack_dala.inference.instruction import InstructionModel
lazy from textattack_dala.inference.readings import Readings
lazy from textattack_dala.inference.runtime import get_auxiliary_dtype

SAMPLED_WEIGHT_COUNT = 1024
MAX_COPIED_PARAMETER_COUNT = 1_000_000_000
"""A larger model gets no low-precision copy, to save memory."""


def build_prompted_victim(spec: VictimSpec) -> Victim:
    name, options, preview = spec.name, spec.options, spec.load_preview()
    label_names = preview.label_names or get_prompt_classes(options.prompt)
    if len(set(map(normalise_label, label_names)) - {""}) < max(len(label_names), 2):
        raise DalaError("--label-names needs two or more different names.")
    prompt = resolve_prompt(options.prompt, None, label_names, preview.columns)
    return create_victim_from_prompt(
        name, prompt, label_names, options, spec.cache_directory, spec.trust_remote_code
    )


def create_victim_from_prompt(
    name: str,
    prompt: Prompt,
    label_names: Sequence[str],
    options: VictimOptions,
    cache_directory: Path | None,
    trust_remote_code: bool = False,
) -> Victim:
    victim = (
        RemotePromptedVictim(name, prompt, options, cache_directory)
        if options.endpoint
        else LocalPromptedVictim(name, prompt, trust_remote_code)
    )
    victim.name, victim.label_names = name, label_names
    victim.prompt = options.prompt or prompt.template
    victim.fingerprint = compute_digest([victim.identity, prompt.template, prompt.answers])
    return victim


class LocalPromptedVictim(Victim):
    """Its scores are the likelihoods of the answers."""

    form = "prompted"

    def __init__(self, name: str, prompt: Prompt, trust_remote_code: bool) -> None:
        self.model = InstructionModel(name, prompt, exact=True, trust_remote_code=trust_remote_code)
        self.parameter_count = self.model.model.num_parameters()
        self.special_tokens = self.model.tokenizer.all_special_tokens
        self._is_copy_allowed = (
            self.parameter_count <= MAX_COPIED_PARAMETER_COUNT and not trust_remote_code
        )
        digest = hashlib.sha256()
        for weight in self.model.model.parameters():
            weight_sample = weight.flatten()[:: weight.numel() // SAMPLED_WEIGHT_COUNT + 1]
            digest.update(weight_sample.float().cpu().contiguous().numpy())
        self.identity = digest.hexdigest()

    def read(self, texts: Sequence[Text]) -> Readings:
        return _compute_readings(self.model, texts)

    @property
    def low_precision_reader(self) -> ReadFunction | None:
        if not self._is_copy_allowed or self.model.model.dtype == get_auxiliary_dtype():
            return None
        return lambda texts: _compute_readings(self._low_precision_model, texts)

    @cached_property
    def _low_precision_model(self) -> InstructionModel:
        return InstructionModel(self.name, self.model.prompt)


def _compute_readings(model: InstructionModel, texts: Sequence[Text]) -> Readings:
    return Readings.from_logits(texts, model.compute_logits(texts))


class RemotePromptedVictim(Victim):
    """Returns no scores, only the class that the reply names."""

    form, capabilities = "endpoint", frozenset()

    def __init__(
        self, name: str, prompt: Prompt, options: VictimOptions, cache_directory: Path | None
    ) -> None:
        self._prompt, self.abstain_label = prompt, options.abstain
        self._chat = ChatClient(
            name, options.endpoint or "", prompt.answers, options.server, cache_directory
        )
        self.identity = self._chat.server.identity

    def read(self, texts: Sequence[Text]) -> Readings:
        return Readings.from_logits(texts, self._fetch_logits(texts, "any"))

    def read_individually(self, texts: Sequence[Text]) -> Readings:
        return self.read(texts)  # Every request holds one text.

    def read_uncached(self, texts: Sequence[Text]) -> Readings:
        return Readings.from_logits(texts, self._fetch_logits(texts, "bypass"))

    def predict(self, texts: Sequence[Text], cache_mode: CacheMode = "any") -> Predictions:
        return Predictions.from_logits(self._fetch_logits(texts, cache_mode), has_scores=False)

    def _fetch_logits(self, texts: Sequence[Text], cache_mode: CacheMode) -> NDArray[Any]:
        prompts = [self._prompt.render_template(text) for text in texts]
        classes = self._chat.classify_prompts(prompts, cache_mode)
        return build_one_hot_logits(classes, len(self.label_names))

    def clear_response_cache(self) -> None:
        self._chat.server.response_cache.clear()
