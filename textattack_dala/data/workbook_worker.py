"""Print a workbook's cells as JSON: `python workbook_worker.py PATH [SHEET]`.

This script runs in a subprocess, and imports nothing from the package so that it starts quickly.
"""

import json
import sys

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook


def format_cell(cell: object) -> str:
    """Drop the `.0` of an integer: a workbook stores every number as a float."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def read_rows(sheet: CalamineSheet) -> list[tuple[int, list[str]]]:
    """Return each non-blank row with its 1-based row number."""
    rows = ([*map(format_cell, row)] for row in (sheet.iter_rows() if sheet.height else ()))
    return [
        (row_number, row)
        for row_number, row in enumerate(rows, start=1)
        if any(map(str.strip, row))
    ]


def main(path: str, sheet_name: str | None = None) -> None:
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = [name for name in workbook.sheet_names if name == sheet_name]
            sheets = {
                name: read_rows(workbook.get_sheet_by_name(name, load_merged_cells=False))
                for name in names or workbook.sheet_names
            }
    except (CalamineError, OSError) as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(json.dumps(sheets, ensure_ascii=False).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
