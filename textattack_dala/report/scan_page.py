"""Render the report.html of a scan."""

from pathlib import Path

from textattack_dala.report import bar_chart, scan_charts
from textattack_dala.report.flip_list import select_flips
from textattack_dala.report.rendering import write_page
from textattack_dala.report.scan_text import describe_scan
from textattack_dala.storage.scan import ScanSummary
from textattack_dala.storage.scan_directory import ScanDirectory


def write_scan_page(scan: ScanDirectory, summary: ScanSummary) -> Path:
    """Write the page from `summary` and the flips.jsonl of `scan`, and return its path."""
    flips, flip_count = select_flips(scan)
    return write_page(
        scan.path,
        "scan.html.jinja",
        summary=summary,
        sentence=describe_scan(summary),
        scan_charts=scan_charts,
        format_rate=bar_chart.format_rate,
        flips=flips,
        flip_count=flip_count,
    )
