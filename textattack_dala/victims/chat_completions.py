"""A client for the chat completions of an OpenAI-compatible server."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from textattack_dala.domain.json_parsing import parse_json
from textattack_dala.victims.chat_replies import Reply
from textattack_dala.victims.credentials import VARIABLE_PREFIX, parse_url
from textattack_dala.victims.options import ServerOptions
from textattack_dala.victims.server import REFUSAL_STATUSES, ServerClient
from textattack_dala.victims.server_errors import MalformedResponseError, RetryableError
from textattack_dala.victims.transport import Response

_LIMIT_REACHED = re.compile(r"(?i)output limit (?:was |has been )?reached|higher max_\w*tokens")
"""OpenAI answers 400, and not `finish_reason: length`, when reasoning exhausts the limit."""

type Messages = Sequence[Mapping[str, str]]


class ChatCompletions:
    """Call `request_reply` from the exchange of `server.fetch_answers`, which caches and retries.

    `identity` covers everything that determines a cached answer, other than the URL and the item.
    It defaults to `model`. `variable_prefix` selects the environment variables with the key.
    """

    def __init__(
        self,
        model: str,
        endpoint: str,
        options: ServerOptions,
        cache_directory: Path | None,
        identity: str = "",
        *,
        variable_prefix: str = VARIABLE_PREFIX,
    ) -> None:
        base_url = parse_url(endpoint)
        path = f"{base_url.path.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
        self.server = ServerClient(
            str(base_url.copy_with(path=path)),
            identity or json.dumps([model]),
            options,
            cache_directory,
            variable_prefix=variable_prefix,
        )
        self.model, self._unsupported_settings = model, frozenset[str]()

    def request_reply(
        self, messages: Messages, token_limit: int, *, is_first_limit: bool = True
    ) -> Reply:
        """Send one request. Pass `is_first_limit=False` if a lower `token_limit` was accepted."""
        return self._request_reply(
            messages, token_limit, is_first_limit, self._unsupported_settings
        )

    def _request_reply(
        self, messages: Messages, token_limit: int, is_first_limit: bool, omitted: frozenset[str]
    ) -> Reply:
        """A setting that the server refuses by name is omitted, permanently if that helps."""
        limit_name = "max_completion_tokens" if "max_tokens" in omitted else "max_tokens"
        # Some servers, such as `transformers serve`, can only stream. A refusal may quote every
        # setting, so the one that keeps the answers deterministic is omitted last.
        defaults = {limit_name: token_limit, "stream": True, "temperature": 0}
        settings = {name: value for name, value in defaults.items() if name not in omitted}
        body = {"model": self.model, "messages": list(map(dict, messages))}
        response = self.server.post_request(body | settings, 1)
        if response.status in REFUSAL_STATUSES:
            if _LIMIT_REACHED.search(message := response.text):
                self._unsupported_settings |= omitted
                return Reply("", is_truncated=True)
            refused_settings = [name for name in settings if re.search(rf"\b{name}\b", message)]
            # A raised limit is refused for its value: the settings were accepted with the lowest.
            if refused_settings and is_first_limit:
                return self._request_reply(
                    messages, token_limit, is_first_limit, omitted | {refused_settings[0]}
                )
        self.server.check_status(response)
        self._unsupported_settings |= omitted
        with suppress(ValueError, AttributeError, TypeError):
            return self._parse_completion(response)
        raise MalformedResponseError(
            f"it sent {self.server.redactor.quote_text(response.text)}, which is no chat "
            "completion. Check that --endpoint ends in /v1"
        )

    def _parse_completion(self, response: Response) -> Reply:
        lines = (line.removeprefix(b"data:").strip() for line in response.content.splitlines())
        is_streamed = not response.content.lstrip().startswith(b"{")
        documents = (
            [line for line in lines if line.startswith(b"{")] if is_streamed else [response.content]
        )
        events = list(map(parse_json, documents))
        if errors := [str(event["error"]) for event in events if event.get("error")]:
            if _LIMIT_REACHED.search(errors[0]):
                return Reply("", is_truncated=True)
            raise RetryableError(
                self.server.redactor.quote_text(errors[0]), may_depend_on_input=True
            )
        if not (choices := [choice for event in events for choice in event.get("choices") or ()]):
            raise ValueError
        finish_reasons = {choice.get("finish_reason") for choice in choices} - {None}
        if is_streamed and not finish_reasons and b"[DONE]" not in response.content:
            raise RetryableError("its stream ended early")
        messages = (choice.get("delta") or choice.get("message") or {} for choice in choices)
        text = "".join(_join_text_chunks(message.get("content") or "") for message in messages)
        return Reply(text, "length" in finish_reasons)


def _join_text_chunks(content: Any) -> str:
    """`content` is a string or a list of chunks. A chunk such as `thinking` is not answer text."""
    match content:
        case str():
            return content
        case list():
            return "".join(map(_join_text_chunks, content))
    is_text = content.get("type", "text") in ("text", "output_text")
    return _join_text_chunks(content.get("text") or "") if is_text else ""
