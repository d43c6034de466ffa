"""Explicit settings for the format of an input file."""

import codecs
from dataclasses import dataclass

from textattack_dala.domain.errors import DalaError

NO_SEPARATOR = "\x1f"
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "none": NO_SEPARATOR}


@dataclass(frozen=True)
class Layout:
    """A file's format. Each field is the command-line option of that name; None detects it.

    Args:
        encoding: The text encoding.
        separator: One character, "tab", or "none" for one text per line.
        header: Whether the file has a line of column names.
        quotes: Whether quotation marks enclose fields, as opposed to being part of the text.
        sheet: The name of a workbook's sheet.

    Example:
        >>> layout = Layout(encoding="cp1252", separator=";", header=False)
    """

    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding), codecs.lookup(self.encoding)
        except LookupError as error:
            raise DalaError(f"Unknown --encoding {self.encoding!r}.") from error
        if self.separator is not None and len(self.delimiter or "") != 1:
            raise DalaError(
                "--separator must be one character, `tab`, or `none` for one text per line; got "
                f"{self.separator!r}."
            )

    @property
    def codec(self) -> str:
        """`encoding`, in the variant that strips a UTF-8 byte-order mark."""
        return "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding

    @property
    def delimiter(self) -> str | None:
        return _NAMED_SEPARATORS.get(self.separator or "", self.separator)
