"""Classify prompts with a language model behind an OpenAI-compatible server."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from textattack_dala.domain.errors import DalaError, ModelUnavailableError
from textattack_dala.victims.chat_completions import ChatCompletions
from textattack_dala.victims.chat_replies import (
    extract_answer,
    parse_answer,
)
from textattack_dala.victims.credentials import VARIABLE_PREFIX
from textattack_dala.victims.options import CacheMode, ServerOptions
from textattack_dala.victims.server_errors import (
    RefusedRequestError,
)

TOKEN_LIMITS = (32, 2048, 32768)
"""A truncated reply, as is common with reasoning models, is retried with the next limit."""


class ChatClient:
    def __init__(
        self,
        model: str,
        endpoint: str,
        answers: Sequence[str],
        options: ServerOptions,
        cache_directory: Path | None,
        *,
        variable_prefix: str = VARIABLE_PREFIX,
    ) -> None:
        identity = json.dumps([model, list(answers)])
        self._completions = ChatCompletions(
            model, endpoint, options, cache_directory, identity, variable_prefix=variable_prefix
        )
        self.server, self.answers = self._completions.server, answers
        self._token_limit = TOKEN_LIMITS[0]

    def classify_prompts(self, prompts: Sequence[str], mode: CacheMode) -> list[int | None]:
        """Return a class index for each prompt, or None if its reply names no single class."""
        try:
            return self.server.fetch_answers(
                prompts, lambda batch: [self._classify_prompt(batch[0])], 1, mode
            )
        except ModelUnavailableError:
            raise
        except DalaError as error:
            raise DalaError(f"Cannot use {self.server.name}: {error}.") from error

    def _classify_prompt(self, prompt: str) -> int | None:
        """Search for a token limit that completes the reply, and that the server accepts.

        Later prompts start from a limit only once it has produced an answer.
        """
        token_limit = initial_limit = self._token_limit
        max_truncated_limit, min_refused_limit = 0, math.inf
        while token_limit > max_truncated_limit:
            try:
                reply = self._completions.request_reply(
                    [{"role": "user", "content": prompt}],
                    token_limit,
                    is_first_limit=token_limit == TOKEN_LIMITS[0],
                )
            except RefusedRequestError:
                if token_limit == TOKEN_LIMITS[0]:
                    raise
                min_refused_limit = token_limit
            else:
                if (answer := extract_answer(reply, self.answers)) is not None:
                    if token_limit != initial_limit:
                        self._token_limit = token_limit
                    return parse_answer(answer, self.answers)
                max_truncated_limit = token_limit
            token_limit = next((n for n in TOKEN_LIMITS if n > max_truncated_limit), 0)
            if token_limit >= min_refused_limit:
                token_limit = int(min_refused_limit) // 2
        return None
