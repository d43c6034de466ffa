"""A classifier served over HTTP as a victim."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import jmespath
from more_itertools import chunked, collapse

from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.json_parsing import parse_json
from textattack_dala.domain.text import Text
from textattack_dala.victims.answers import (
    Answer,
    InvalidAnswerError,
    LabelledScores,
    MissingScoreError,
    collect_label_names,
    is_abstention,
    list_answers,
    parse_answer,
)
from textattack_dala.victims.black_box import BlackBoxVictim
from textattack_dala.victims.options import DEFAULT_REQUEST, CacheMode, VictimOptions
from textattack_dala.victims.request_template import RequestTemplate
from textattack_dala.victims.server import (
    REFUSAL_STATUSES,
    ServerClient,
)
from textattack_dala.victims.server_errors import (
    MalformedResponseError,
    NoResponseError,
)
from textattack_dala.victims.spec import VictimSpec
from textattack_dala.victims.transport import Response
lazy from textattack_dala.inference.readings import Readings

FORMAT_PROBE = "The parcel arrived on Tuesday."
TRANSIENT_STATUSES = (408, 429, 502, 503, 504)

type InputFormat = Literal["flat", "nested", "unbatched"]
"""`inputs` as `[a, b]`, as `[[a], [b]]`, or as `[a]` with one text to a request."""


def build_http_victim(spec: VictimSpec) -> HttpVictim:
    return HttpVictim(
        spec.name, spec.load_preview(), spec.options, spec.cache_directory, spec.allow_multi_label
    )


class HttpVictim(BlackBoxVictim):
    form = "http"

    def __init__(
        self,
        address: str,
        preview: Preview,
        options: VictimOptions,
        cache_directory: Path | None,
        allow_multi_label: bool = False,
    ) -> None:
        column_count = len(preview.columns)
        self._template = RequestTemplate(options.request or DEFAULT_REQUEST, column_count)
        self._has_answer_path = bool(options.answer_path)
        try:
            self._answer_path = jmespath.compile(options.answer_path or "@")
        except (jmespath.exceptions.JMESPathError, RecursionError) as error:
            raise DalaError(f"--answer-path is not a valid JMESPath expression: {error}") from None
        self.server = ServerClient(
            address,
            json.dumps([self._template.body, options.answer_path]),
            options.server,
            cache_directory,
            make_item=lambda sentence: (sentence,) * column_count,
            body_values=self._template.list_constants(),
        )
        self.name = self.server.name
        self._format: InputFormat = "flat" if self._template.is_batched else "unbatched"
        if self._template.has_default_inputs:
            probe = (FORMAT_PROBE,) * column_count
            with self.prefix_errors():
                self._format = self.server.fetch_property(
                    f"input format for {column_count} columns", lambda: self._detect_format(probe)
                )
        if self._format == "nested":  # Answers cached for flat requests may be those of pairs.
            self.server.cache_namespace += " nested"
        self.infer_output_schema(
            self.server.identity, preview, options, allow_multi_label=allow_multi_label
        )

    def read_individually(self, texts: Sequence[Text]) -> Readings:
        return self.read(texts, "unbatched")

    def read_uncached(self, texts: Sequence[Text]) -> Readings:
        return self.read(texts, "bypass")

    def format_value(self, value: object) -> str:
        return self.server.redactor.quote_text(repr(value))

    def clear_response_cache(self) -> None:
        self.server.response_cache.clear()

    def request_answers(self, texts: Sequence[Text], cache_mode: CacheMode) -> list[Answer | None]:
        batch_size = 1 if self._format == "unbatched" else self.server.options.texts_per_request
        cached = self.server.fetch_answers(texts, self._post_batch, batch_size, cache_mode)
        return [LabelledScores.deserialize(answer) for answer in cached]

    def _detect_format(self, text: Text) -> InputFormat:
        """Recognise text-embeddings-inference, which reads a flat list as one text or one pair.

        It answers a flat list with a bare list of predictions, and a list of lists with one such
        list for each item. Only a server that answers the first way, or refuses, gets the second.
        """
        response = self.server.post_request(self._template.build_body([text]), 1)
        prediction_count = 0
        if response.status not in REFUSAL_STATUSES:
            self.server.check_status(response)
            self._parse_response(response, 1)
            prediction_count = _count_predictions(parse_json(response.content))
            if not prediction_count:
                return "flat"
        if self._has_nested_input_support(text):
            # An --answer-path that fitted the flat reply would not fit the nested one.
            return "unbatched" if self._has_answer_path and response.is_success else "nested"
        self.server.check_status(response)
        return "flat" if prediction_count == 1 else "unbatched"

    def _has_nested_input_support(self, text: Text) -> bool:
        with suppress(NoResponseError):  # A server that cannot read the request may disconnect.
            response = self.server.post_request(self._template.build_body([text], nested=True), 1)
            if response.status in TRANSIENT_STATUSES:
                self.server.check_status(response)
            with suppress(ValueError):
                match parse_json(response.content):
                    case [predictions]:
                        return response.is_success and _count_predictions(predictions) > 0
        return False

    def _post_batch(self, texts: list[Text]) -> list[Any]:
        body = self._template.build_body(texts, nested=self._format == "nested")
        response = self.server.post_request(body, len(texts))
        self.server.check_status(response)
        return self._parse_response(response, len(texts))

    def _parse_response(self, response: Response, text_count: int) -> list[Any]:
        quote = self.server.redactor.quote_text
        try:
            return self._extract_answers(parse_json(response.content), text_count)
        except ValueError as error:  # The message of a `DalaError` is already redacted.
            cause = str(error) if isinstance(error, DalaError) else quote(str(error))
            may_depend_on_input = isinstance(error, InvalidAnswerError) and self.has_probe_answers
        hint = ". --answer-path selects the answers in a reply"
        raise MalformedResponseError(
            f"{cause}; its reply was {quote(response.text)}{hint * (not self.has_probe_answers)}",
            may_depend_on_input=may_depend_on_input,
        )

    def _extract_answers(self, reply: Any, text_count: int) -> list[Any]:
        match self._answer_path.search(reply):
            case {"outputs": [{"shape": list(shape), "data": list(data)}]} | {
                "shape": list(shape),
                "data": list(data),
            }:
                if text_count > 1 and shape[:1] != [text_count]:
                    raise ValueError(f"its output has the shape {shape} for {text_count} texts")
                output = _split_tensor(list(collapse(data)), text_count)
            case [int() | float(), *_] as data if self._template.has_count:
                output = _split_tensor(data, text_count)
            case output if text_count == 1 and not (isinstance(output, list) and len(output) == 1):
                output = [output]  # For one text, servers send its answer bare or in a list.
            case output:
                pass
        values = list_answers(output, text_count, self.format_value)
        return [self._validate_answer(value) for value in values]

    def _validate_answer(self, value: Any) -> Any:
        """Return the answer to cache, or the error if the model has no score for this text."""
        try:
            answer = parse_answer(value, self.format_value)
            if any(map(self.server.redactor.contains_key, collect_label_names([answer]))):
                raise InvalidAnswerError("it answered with a label that contains a key")
            if self.reader and not is_abstention(answer, self.abstain_label):
                self.reader.compute_logits([answer])  # An answer that raises is not cached.
        except MissingScoreError as error:
            return DalaError(str(error))
        return answer.serialize() if isinstance(answer, LabelledScores) else answer


def _count_predictions(reply: Any) -> int:
    """Return the length of a list of `{"label": ..., "score": ...}`, and 0 for anything else."""
    is_list = isinstance(reply, list)
    if is_list and all(
        isinstance(item, dict) and item.keys() == {"label", "score"} for item in reply
    ):
        return len(reply)
    return 0


def _split_tensor(values: list[Any], row_count: int) -> list[Any]:
    """Split the row-major data of a KServe v2 tensor. A row of one value is a label or a score."""
    row_length, remainder = divmod(len(values), row_count)
    if remainder or not row_length:
        raise ValueError(f"its output has {len(values)} values for {row_count} texts")
    return values if row_length == 1 else list(chunked(values, row_length))
