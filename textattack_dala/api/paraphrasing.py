"""`paraphrase`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textattack_dala.api.defaults import DEFAULT_DATA_OPTIONS
from textattack_dala.data import DataOptions, DataSource
from textattack_dala.data.columns import resolve_column_indices
from textattack_dala.data.preview import open_unlabelled_examples
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.language import ENGLISH, get_language
from textattack_dala.paraphrasing.server_model import ServerModel
from textattack_dala.paraphrasing.writer import LanguageModel, ParaphraseCounts, write_paraphrases
from textattack_dala.victims.options import ServerOptions
lazy from textattack_dala.paraphrasing.local_model import LocalModel

__all__ = ["ParaphraseCounts", "paraphrase"]


def paraphrase(
    model: str | Path,
    data: DataSource,
    *,
    out: str | Path,
    endpoint: str | None = None,
    protect: Sequence[str] = (),
    edit_columns: Sequence[str] = (),
    language: str | None = None,
    rows: DataOptions = DEFAULT_DATA_OPTIONS,
    server: ServerOptions | None = None,
) -> ParaphraseCounts:
    """Ask a language model for small substitutions in each text, and save them in a file.

    Args:
        model: An instruction model: a hub name, a directory, or its name at `endpoint`.
        data: A file, a data set or a sequence of mappings. Its labels are not read.
        out: The JSON Lines file. If it exists, only the texts that it lacks are sent.
        endpoint: The base URL of an OpenAI-compatible server.
        protect: Words that no substitution may change.
        edit_columns: The names of the columns to paraphrase. By default, all of them.
        language: The language code of the texts, which helps to recognise names.
        rows: How `data` is read and sampled.
        server: The limits on requests to `endpoint`.

    Returns:
        The counts of texts and of substitutions.

    Raises:
        DalaError: An argument or a file is invalid, or the model gives nothing usable.

    Example:
        >>> paraphrase("my-llm", "test.csv", out="test.jsonl", endpoint="http://localhost:8080/v1")
        >>> attack("./my-model", "test.csv", paraphrases="test.jsonl")
    """
    examples = open_unlabelled_examples(data, replace(rows, label_map={}), log_description=True)
    columns = resolve_column_indices(edit_columns, examples.columns) or range(len(examples.columns))
    policy = EditPolicy(protected=frozenset(protect), language=get_language(language or ENGLISH))

    def open_model(cache_directory: Path) -> LanguageModel:
        if endpoint:
            return ServerModel(str(model), endpoint, server or ServerOptions(), cache_directory)
        return LocalModel(str(model), cache_directory)

    texts = (row.text[column] for row in examples for column in columns)
    return write_paraphrases(texts, Path(out).expanduser(), open_model, policy)
