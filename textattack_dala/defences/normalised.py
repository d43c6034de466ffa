"""Any victim behind the normaliser, and the same normaliser as files to serve."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from textattack_dala.defences import normaliser
from textattack_dala.defences.normaliser import WORDS_FILE, Normaliser
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest, write_text
from textattack_dala.domain.text import Text
from textattack_dala.edits.language import Language
from textattack_dala.inference.predictions import Predictions
from textattack_dala.victims.base import ReadFunction, Victim
from textattack_dala.victims.options import CacheMode, VictimSettings
from textattack_dala.victims.wrapper import VictimWrapper
lazy from textattack_dala.inference.readings import Readings


@cache
def get_normaliser(language: Language) -> Normaliser:
    return Normaliser(language.spell_checker.words)


class NormalisedVictim(VictimWrapper):
    """Exposes no gradients, because the model's input differs from the edited text."""

    def __init__(self, inner: Victim, language: Language) -> None:
        super().__init__(inner)
        self._normaliser = get_normaliser(language)
        self.fingerprint = compute_digest([inner.fingerprint, "normalised", language.code])

    def read_through(self, read: ReadFunction, texts: Sequence[Text]) -> Readings:
        return replace(read(self._normalise_texts(texts)), texts=texts)

    def predict(self, texts: Sequence[Text], cache_mode: CacheMode = "any") -> Predictions:
        return self.inner.predict(self._normalise_texts(texts), cache_mode)

    def fold_spelling(self, words: str) -> str:
        return self.inner.fold_spelling(self._normaliser(words))

    @property
    def settings(self) -> VictimSettings:
        return self.inner.settings.model_copy(update={"normalise": True})

    def _normalise_texts(self, texts: Sequence[Text]) -> list[Text]:
        return [tuple(map(self._normaliser, text)) for text in texts]


def export_normaliser(output_directory: Path, language: Language, overwrite: bool) -> None:
    source, words = Path(normaliser.__file__), language.spell_checker.words
    files = {
        output_directory / source.name: source.read_text(encoding="utf-8"),
        output_directory / WORDS_FILE.name: "".join(
            f"{word} {count}\n" for word, count in words.items()
        ),
    }
    if not overwrite and (existing_paths := [path for path in files if path.exists()]):
        raise DalaError(f"{existing_paths[0]} exists. Pass --overwrite to replace it.")
    output_directory.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        write_text(path, text)
