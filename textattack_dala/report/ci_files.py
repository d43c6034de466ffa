"""Write a CI report as JUnit XML and as Markdown."""

from pathlib import Path

from textattack_dala.domain.files import write_text
from textattack_dala.report.ci_report import CiReport
from textattack_dala.report.junit import render_junit
from textattack_dala.report.markdown import render_markdown


def write_ci_reports(
    ci_report: CiReport, junit_path: str | Path | None, markdown_path: str | Path | None
) -> None:
    for path, render in (junit_path, render_junit), (markdown_path, render_markdown):
        if path:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            write_text(Path(path), render(ci_report))
