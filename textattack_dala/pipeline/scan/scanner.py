"""Perturb a chunk of rows, and record the victim's answers."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cachetools import FIFOCache
from more_itertools import constrained_batches

from textattack_dala.domain.text import Text
from textattack_dala.perturbations import PerturbationSampler, Sample
from textattack_dala.pipeline.scan.answers import AnswerTable, query_victim
from textattack_dala.storage.scan import ChangedSample, RowSamples, ScanRow, VariantSample
from textattack_dala.victims.refusals import TolerantReader

MAX_CHUNK_ROW_COUNT, MAX_CHUNK_CHARACTER_COUNT = 64, 20_000
MAX_CACHED_CHARACTER_COUNT, MIN_CACHED_ROW_SIZE = 2**20, 256
"""The cache holds up to 4,096 rows, and fewer long ones."""
_ANSWER_FIELDS = ("status", "predictions", "scores", "samples", "error")

type SampledTexts = dict[str, list[tuple[Sample, Text]]]
"""The samples of one text by perturbation, each with its perturbed text."""


def split_into_chunks(rows: Iterable[ScanRow]) -> Iterator[Sequence[ScanRow]]:
    """A chunk is queried and saved together. Its bounds depend only on the rows."""
    return constrained_batches(
        rows,
        MAX_CHUNK_CHARACTER_COUNT,
        MAX_CHUNK_ROW_COUNT,
        get_len=_count_characters,
        strict=False,
    )


def _count_characters(row: ScanRow) -> int:
    return sum(map(len, row.text))


class Scanner:
    """A text that repeats a recent row reuses its answers."""

    def __init__(self, reader: TolerantReader, sampler: PerturbationSampler) -> None:
        self.reader, self.sampler = reader, sampler
        self._rows_by_text = FIFOCache[Text, ScanRow](
            MAX_CACHED_CHARACTER_COUNT, lambda row: max(_count_characters(row), MIN_CACHED_ROW_SIZE)
        )

    def cache_row(self, row: ScanRow) -> None:
        if row.status == "scanned" and not row.error and row.text not in self._rows_by_text:
            self._rows_by_text[row.text] = row

    def scan_rows(self, rows: Sequence[ScanRow]) -> list[ScanRow]:
        """Return `rows` with their answers. A refused text is recorded, and raises nothing."""
        texts = dict.fromkeys(row.text for row in rows if row.status == "scanned")
        answers_by_text = {
            text: {name: getattr(cached_row, name) for name in _ANSWER_FIELDS}
            for text in texts
            if (cached_row := self._rows_by_text.get(text))
        }
        answers_by_text |= self._scan_texts([text for text in texts if text not in answers_by_text])
        results = [
            row.model_copy(update=answers_by_text[row.text]) if row.status == "scanned" else row
            for row in rows
        ]
        for row in results:
            self.cache_row(row)
        return results

    def _scan_texts(self, texts: Sequence[Text]) -> dict[Text, dict[str, Any]]:
        # The clean texts go first, so that the samples of a refused row are not sent and bisected.
        clean_table = query_victim(self.reader, texts)
        answers: dict[Text, dict[str, Any]] = {
            text: {"status": "error", "error": error} for text, error in clean_table.errors.items()
        }
        sampled = {text: self._draw_samples(text) for text in texts if text not in answers}
        perturbed_texts = [
            perturbed
            for samples_by_name in sampled.values()
            for samples in samples_by_name.values()
            for _, perturbed in samples
            if perturbed not in clean_table.positions
        ]
        table = clean_table.merge_table(query_victim(self.reader, perturbed_texts))
        for text, samples_by_name in sampled.items():
            classes = table.get_classes(text)
            errors = (
                table.errors.get(perturbed)
                for samples in samples_by_name.values()
                for _, perturbed in samples
            )
            answers[text] = {
                "predictions": classes,
                "scores": table.get_scores(text, classes),
                "samples": {
                    name: self._record_samples(table, text, name, samples)
                    for name, samples in samples_by_name.items()
                },
                "error": next(filter(None, errors), None) if table.errors else None,
            }
        return answers

    def _draw_samples(self, text: Text) -> SampledTexts:
        return {
            name: [(sample, sample.apply(text) if sample.edits else text) for sample in samples]
            for name, samples in self.sampler.generate_samples(text).items()
            if samples
        }

    def _record_samples(
        self, table: AnswerTable, text: Text, name: str, samples: Sequence[tuple[Sample, Text]]
    ) -> RowSamples:
        clean_classes, changed, variants, error_count = table.get_classes(text), [], [], 0
        reports_variants = self.sampler.perturbations[name].reports_variants
        for sample, perturbed in samples:
            if perturbed in table.errors:
                error_count += 1
                continue
            if (classes := table.get_classes(perturbed)) != clean_classes:
                scores = table.get_scores(perturbed, clean_classes)
                changed.append(
                    ChangedSample(edits=list(sample.edits), predictions=classes, scores=scores)
                )
            if reports_variants:
                shifts = table.compute_score_shifts(perturbed, text)
                variants.append(
                    VariantSample(variant=sample.variant, predictions=classes, score_shifts=shifts)
                )
        return RowSamples(
            sample_count=len(samples),
            checksum=zlib.crc32(json.dumps([sample.edits for sample, _ in samples]).encode()),
            error_count=error_count,
            changed=changed,
            variants=variants,
        )
