"""Options for accessing a victim and for interpreting its answers."""

from dataclasses import dataclass, field
from operator import not_
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from textattack_dala.domain.errors import DalaError

DEFAULT_REQUEST = '{"inputs": "{texts}"}'
VictimForm = Literal["transformers", "function", "http", "prompted", "endpoint"]
type CacheMode = Literal["any", "unbatched", "bypass"]
"""Use any cached answer, only one whose request held no other item, or no cache at all."""


@dataclass(frozen=True)
class ServerOptions:
    """Limits on the requests to a server. Each field is the command-line option of that name.

    Args:
        texts_per_request: The maximum number of texts in one request.
        concurrency: The maximum number of requests in flight.
        rate_limit: The maximum number of requests per second, or None for no limit.
        timeout: The maximum duration of one response, in seconds.
        retries: The maximum number of retries of a failed request.
        max_queries: The maximum number of texts sent, across resumes, or None for no limit.

    Example:
        >>> victim = VictimOptions(server=ServerOptions(concurrency=1, rate_limit=5))
    """

    texts_per_request: int = 32
    concurrency: int = 4
    rate_limit: float | None = None
    timeout: float = 60.0
    retries: int = 6
    max_queries: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (value > 0 or (name, value) == ("retries", 0)):
                minimum = ">= 0" if name == "retries" else "> 0"
                raise DalaError(f"--{name.replace('_', '-')} must be {minimum}; got {value}.")


@dataclass(frozen=True)
class VictimOptions:
    """How to query a victim. Each field but `server` is the command-line option of that name.

    Args:
        positive: The label to attack, of a multi-label or single-score head.
        threshold: The score from which `positive` applies or, in a scan, each label of a
            multi-label head. None means 0.5.
        prompt: For a language model: "sst2", "cola", "rte", "mrpc", or a template with `{text}`.
        endpoint: The OpenAI-compatible base URL that serves that language model.
        request: For a URL: the JSON template of the request body. None means `DEFAULT_REQUEST`.
        answer_path: For a URL: the JMESPath expression that selects the answers in a response.
        normalise: Whether to apply Unicode folding and spelling correction before the victim.
        server: The limits on requests, for a URL or an `endpoint`.
        abstain: The label by which the victim declines to answer. It is never a flip.

    Example:
        >>> victim = VictimOptions(positive="toxic", threshold=0.8)
    """

    positive: str | None = None
    threshold: float | None = None
    prompt: str | None = None
    endpoint: str | None = field(default=None, repr=False)  # These two may hold a key.
    request: str | None = field(default=None, repr=False)
    answer_path: str | None = None
    normalise: bool = False
    server: ServerOptions = field(default_factory=ServerOptions)
    abstain: str | None = None

    def __post_init__(self) -> None:
        if self.abstain is not None and not self.abstain.strip():
            raise DalaError(f"--abstain must name a label; got {self.abstain!r}.")


class VictimSettings(BaseModel):
    """The options that a run stores. `endpoint` and `request` are omitted: they may hold a key."""

    form: VictimForm = "transformers"
    positive: str | None = None
    threshold: float | None = None
    prompt: str | None = None
    normalise: bool = False
    abstain: str | None = None
    outputs: list[str] = []
    corrects_typos: Annotated[bool, Field(exclude_if=not_)] = False
    """Whether its tokenizer is from `dala harden --correct-typos`. It is stored only if true."""

    @property
    def undoes_typos(self) -> bool:
        return self.normalise or self.corrects_typos
