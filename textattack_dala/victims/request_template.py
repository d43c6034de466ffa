"""The JSON body of a request, with slots for the texts."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.json_parsing import parse_json
from textattack_dala.domain.text import Text
from textattack_dala.victims.credentials import NamedValue

BATCH_SLOT, COUNT_SLOT, TEXT_SLOTS = "{texts}", "{count}", ("{text}", "{text_pair}")
PUBLIC_FIELDS = ("model", "name", "datatype")
"""Their values are never keys, and a server's error message is of little use without them."""
_ANY_SLOT = "|".join(map(re.escape, (BATCH_SLOT, COUNT_SLOT, *TEXT_SLOTS)))


class RequestTemplate:
    """A parsed --request."""

    def __init__(self, request: str, column_count: int) -> None:
        self.body = _parse_request(request)
        slots = TEXT_SLOTS[:column_count]
        if f'"{BATCH_SLOT}"' not in request and not all(slot in request for slot in slots):
            raise DalaError(
                f'--request has no slot for the input. Use "{BATCH_SLOT}" for a list of texts, '
                f"or {' and '.join(slots)} in a string."
            )
        self.is_batched = f'"{BATCH_SLOT}"' in request or '"..."' in request
        self.has_count = f'"{COUNT_SLOT}"' in request
        self.has_default_inputs = (
            isinstance(self.body, dict) and self.body.get("inputs") == BATCH_SLOT
        )

    def build_body(self, texts: Sequence[Text], nested: bool = False) -> Any:
        """Build a body. With `nested`, each item of `inputs` is a list of one or two strings."""
        body = _fill_slots(self.body, texts)
        return body | {"inputs": [list(text) for text in texts]} if nested else body

    def list_constants(self) -> Iterator[NamedValue]:
        """Yield each constant that may be a key, with the path of its field."""
        return _list_constants(self.body, ())


def _parse_request(request: str) -> Any:
    try:
        return parse_json(request)
    except ValueError as error:
        message = str(error)  # The exception itself holds the document, which may hold a key.
    raise DalaError(f"Cannot parse --request as JSON: {message}")


def _fill_slots(template: Any, texts: Sequence[Text]) -> Any:
    """Fill the slots of parsed JSON in one pass, so that no text is interpreted as a slot."""
    match template:
        case dict():
            return {key: _fill_slots(value, texts) for key, value in template.items()}
        case [item, "..."]:
            return [_fill_slots(item, [text]) for text in texts]
        case list():
            return [_fill_slots(value, texts) for value in template]
        case "{texts}":
            return [
                text[0] if len(text) == 1 else {"text": text[0], "text_pair": text[1]}
                for text in texts
            ]
        case "{count}":
            return len(texts)
        case str():
            slots = dict(zip(TEXT_SLOTS, texts[0], strict=False))
            return re.sub(_ANY_SLOT, lambda slot: slots.get(slot[0], slot[0]), template)
    return template


def _list_constants(template: Any, path: tuple[str, ...]) -> Iterator[NamedValue]:
    match template:
        case dict():
            for key, value in template.items():
                if not (key in PUBLIC_FIELDS and isinstance(value, str)):
                    yield from _list_constants(value, (*path, key))
        case list():
            for value in template:
                yield from _list_constants(value, path)
        case str() | int() if not isinstance(template, bool):
            yield from ((".".join(path), part) for part in re.split(_ANY_SLOT, str(template)))
