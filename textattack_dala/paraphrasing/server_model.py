"""Get replies from a language model behind an OpenAI-compatible server."""

from collections.abc import Sequence
from pathlib import Path

from textattack_dala.domain.errors import DalaError, ModelUnavailableError
from textattack_dala.paraphrasing.prompt import build_messages
from textattack_dala.victims.chat_completions import ChatCompletions
from textattack_dala.victims.chat_replies import strip_reasoning
from textattack_dala.victims.options import ServerOptions

TOKEN_LIMITS = (1024, 16384)
"""The second applies only if reasoning used up the first."""
PASSAGES_PER_CONNECTION = 16


class ServerModel:
    """Each reply is cached in `cache_directory` as soon as it arrives."""

    def __init__(
        self, model: str, endpoint: str, options: ServerOptions, cache_directory: Path
    ) -> None:
        self._chat = ChatCompletions(model, endpoint, options, cache_directory)
        self.chunk_size = options.concurrency * PASSAGES_PER_CONNECTION
        self._first_limit_index = 0

    def generate_replies(self, passages: Sequence[str]) -> list[str | DalaError]:
        """Return a reply for each passage, or the error with which the server refused it."""
        try:
            return self._chat.server.fetch_answers(
                passages, lambda batch: [self._request_reply(batch[0])], 1
            )
        except ModelUnavailableError:
            raise
        except DalaError as error:
            if len(passages) == 1:
                return [error]
        return [reply for passage in passages for reply in self.generate_replies([passage])]

    def _request_reply(self, passage: str) -> str:
        for index in range(self._first_limit_index, len(TOKEN_LIMITS)):
            reply = self._chat.request_reply(
                build_messages(passage), TOKEN_LIMITS[index], is_first_limit=index == 0
            )
            text = strip_reasoning(reply.text)
            if text or not reply.is_truncated:
                self._first_limit_index = max(self._first_limit_index, index)
                break
        return text.rpartition("\n")[0] if reply.is_truncated else text
