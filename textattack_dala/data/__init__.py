"""Read input data: parse a table, resolve its columns, then match its labels."""

from textattack_dala.data.examples import DataOptions, DataRow, DataSource, Examples

__all__ = ["DataOptions", "DataRow", "DataSource", "Examples"]
