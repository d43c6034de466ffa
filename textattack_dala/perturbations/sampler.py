"""Gives the samples of a text."""

import json
import random
from collections.abc import Mapping
from dataclasses import asdict, fields
from functools import cache
from typing import Any

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Document, Text
from textattack_dala.edits.base import EditKind, KindContext
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.kinds.paraphrase import Paraphrase
from textattack_dala.edits.language import get_language
from textattack_dala.edits.paraphrase_file import Paraphrases
from textattack_dala.edits.registry import build_kind
from textattack_dala.perturbations.base import Perturbation, Sample
from textattack_dala.perturbations.config import PerturbationConfig
from textattack_dala.perturbations.registry import get_perturbation_classes
from textattack_dala.perturbations.row import PerturbationRow


class PerturbationSampler:
    """Draws samples that depend only on the text, the perturbation, its config and the seed.

    Args:
        config: The perturbations and their settings.
        paraphrases: The loaded paraphrases file, if `config.names` includes `paraphrase`.

    Example:
        >>> sampler = PerturbationSampler(PerturbationConfig(("uppercase",), protected=("Oslo",)))
        >>> text = ("Fly me to Oslo",)
        >>> [sample.apply(text) for sample in sampler.generate_samples(text)["uppercase"]]
        [('FLY ME TO Oslo',)]
    """

    def __init__(self, config: PerturbationConfig, paraphrases: Paraphrases | None = None) -> None:
        self.config, self._paraphrases = config, paraphrases
        self.perturbations: Mapping[str, Perturbation] = {
            name: _build_perturbation(name, config) for name in config.names
        }
        language = get_language(config.language)
        columns = None if config.columns is None else frozenset(config.columns)
        self._policy = EditPolicy(None, frozenset(config.protected), columns, language)
        self._context = KindContext(language)
        self._get_kind = cache(self._build_kind)

    def generate_samples(self, text: Text) -> dict[str, list[Sample]]:
        """Draw the samples of one text.

        Args:
            text: The row's columns.

        Returns:
            The samples of each perturbation. The list is empty if it does not apply to `text`.
        """
        row = self._build_row(text)
        return {
            name: perturbation.draw_samples(
                row, random.Random(json.dumps([self.config.seed, name, text]))
            )
            for name, perturbation in self.perturbations.items()
        }

    def list_samples(self, text: Text, name: str) -> list[Sample]:
        """List every elementary sample of one perturbation, to apply one variant to many rows.

        Args:
            text: The row's columns.
            name: One of `config.names`.

        Returns:
            The samples, in a fixed order. Several may share a variant.
        """
        return self.perturbations[name].list_samples(self._build_row(text))

    def get_settings(self) -> dict[str, Any]:
        """Return, as JSON values, every setting that affects the samples."""
        settings = asdict(self.config)
        settings["parameters"] = {
            name: asdict(perturbation)
            | ({"data_version": version} if (version := perturbation.get_data_version()) else {})
            for name, perturbation in self.perturbations.items()
        }
        settings["paraphrases"] = self._paraphrases.digest if self._paraphrases else None
        return dict(json.loads(json.dumps(settings)))

    def _build_kind(self, name: str) -> EditKind:
        if name == Paraphrase.name:
            return Paraphrase(self._paraphrases)
        return build_kind(name, self._context)

    def _build_row(self, text: Text) -> PerturbationRow:
        return PerturbationRow(self._policy.find_editable_spans(Document(text)), self._get_kind)


def _build_perturbation(name: str, config: PerturbationConfig) -> Perturbation:
    perturbation_class = get_perturbation_classes()[name]
    parameters: dict[str, Any] = dict(config.parameters.get(name, {}))
    parameters.pop("data_version", None)  # Stored settings include it.
    if unknown := parameters.keys() - {field.name for field in fields(perturbation_class)}:
        raise DalaError(f"The perturbation {name!r} has no parameter {min(unknown)!r}.")
    if config.sample_count is not None:
        parameters["sample_count"] = config.sample_count
    return perturbation_class(**parameters)
