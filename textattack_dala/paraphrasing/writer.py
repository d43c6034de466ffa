"""Add a line to a paraphrases file for each text that it lacks."""

import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from more_itertools import chunked

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import lock_directory, write_atomically
from textattack_dala.domain.text import Document, Span
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.paraphrase_file import Paraphrases, get_text_key, read_paraphrase_rows
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.paraphrasing.checks import select_substitutions
from textattack_dala.paraphrasing.passages import split_passages
from textattack_dala.paraphrasing.prompt import build_messages, parse_reply

logger = logging.getLogger(__name__)
BYTES_PER_TOKEN, TOKENS_PER_REPLY = 4, 200
"""For the estimate of the cost."""


class LanguageModel(Protocol):
    chunk_size: int

    def generate_replies(self, passages: Sequence[str]) -> list[str | DalaError]: ...


@dataclass
class ParaphraseCounts:
    """What `paraphrase` did.

    Attributes:
        existing_text_count: The texts that already had a line, and were not sent.
        added_text_count: The texts that got a line.
        empty_text_count: Those of them for which no substitution passed the checks.
        refused_text_count: The texts that the server refused. The next call sends them again.
        substitution_count: The substitutions that were added.
        rejected_substitution_count: The substitutions that failed a check.
    """

    existing_text_count: int = 0
    added_text_count: int = 0
    empty_text_count: int = 0
    refused_text_count: int = 0
    substitution_count: int = 0
    rejected_substitution_count: int = 0


def write_paraphrases(
    texts: Iterable[str],
    path: Path,
    open_model: Callable[[Path], LanguageModel],
    policy: EditPolicy,
) -> ParaphraseCounts:
    """`open_model` takes the directory that caches the replies until `path` holds them all."""
    cache_directory = path.with_name(f"{path.name}.partial")
    is_new_cache = not cache_directory.exists()
    unique_texts = {get_text_key(text): text for text in texts if any(map(str.isalpha, text))}
    with lock_directory(cache_directory):
        try:
            rows = list(read_paraphrase_rows(path)) if path.exists() else []
            existing = Paraphrases.from_rows(rows, path)
        except DalaError:
            if is_new_cache:  # Leave nothing beside a file of another kind.
                shutil.rmtree(cache_directory)
            raise
        passages = {
            text: split_passages(text) for text in unique_texts.values() if text not in existing
        }
        counts = ParaphraseCounts(existing_text_count=len(unique_texts) - len(passages))
        if passages:
            _log_cost(passages, counts.existing_text_count)
            model = open_model(cache_directory)
            try:
                with create_progress_bar("Paraphrasing", len(passages), unit="text") as bar:
                    for row in _generate_rows(passages, model, policy, counts, bar.update):
                        rows.append(row)
            finally:  # An interruption keeps the finished lines.
                if counts.substitution_count:
                    _write_rows(path, rows)
    shutil.rmtree(cache_directory)
    return counts


def _log_cost(passages: Mapping[str, Sequence[Span]], existing_text_count: int) -> None:
    request_count = sum(map(len, passages.values()))
    byte_count = request_count * sum(len(message["content"]) for message in build_messages(""))
    byte_count += sum(len(text[: spans[-1].end].encode()) for text, spans in passages.items())
    logger.info(
        f"{len(passages):,} texts need substitutions, and {existing_text_count:,} have them. This "
        f"will cost up to {request_count:,} requests, with about "
        f"{byte_count // BYTES_PER_TOKEN:,} input tokens and {request_count * TOKENS_PER_REPLY:,} "
        "output tokens in all. A model that reasons writes more."
    )


def _generate_rows(
    passages: Mapping[str, Sequence[Span]],
    model: LanguageModel,
    policy: EditPolicy,
    counts: ParaphraseCounts,
    on_text_end: Callable[[], object],
) -> Iterator[dict[str, Any]]:
    """Raise `DalaError` as soon as a full chunk shows that the model gives nothing usable."""
    sources = (text[start:end] for text, spans in passages.items() for _, start, end in spans)
    replies = (
        reply
        for chunk in chunked(sources, model.chunk_size)
        for reply in model.generate_replies(chunk)
    )
    for text_count, (text, spans) in enumerate(passages.items(), start=1):
        text_replies = [next(replies) for _ in spans]
        on_text_end()
        if errors := [reply for reply in text_replies if isinstance(reply, DalaError)]:
            logger.warning(f"Skipping {text!r:.60}: {errors[0]}.")
            counts.refused_text_count += 1
        else:
            yield _build_row(text, spans, list(map(str, text_replies)), policy, counts)
        is_checkpoint = text_count == model.chunk_size or (
            text_count == len(passages) and not counts.existing_text_count
        )
        if is_checkpoint and not counts.substitution_count:
            raise DalaError(
                f"The model gave no usable substitution for {text_count:,} texts. Its last reply "
                f"was {str(text_replies[-1])!r:.200}. Use a larger instruction model."
            )


def _build_row(
    text: str,
    passages: Sequence[Span],
    replies: Sequence[str],
    policy: EditPolicy,
    counts: ParaphraseCounts,
) -> dict[str, Any]:
    editable_spans, accepted = policy.find_editable_spans(Document((text,))), []
    for passage, reply in zip(passages, replies, strict=True):
        for substitution in dict.fromkeys(parse_reply(reply, text[passage.start : passage.end])):
            selected = list(select_substitutions(editable_spans, passage, [substitution]))
            counts.rejected_substitution_count += not selected
            accepted += selected
    substitutions = list(dict.fromkeys(accepted))
    counts.added_text_count += 1
    counts.empty_text_count += not substitutions
    counts.substitution_count += len(substitutions)
    return {"text": text, "substitutions": substitutions}


def _write_rows(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8") as file,
    ):
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
