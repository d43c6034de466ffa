"""Render a template as report.html. An attack's page and a scan's page share this environment."""

from pathlib import Path

import jinja2

from textattack_dala.domain.files import write_text
from textattack_dala.report import bugs, formatting, segments
from textattack_dala.storage.run_directory import REPORT_FILENAME


def write_page(output_directory: Path, template_name: str, **context: object) -> Path:
    """Render `template_name` with `context`, and return the path of the written page."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textattack_dala.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["thousands"] = "{:,}".format
    environment.globals |= {"bug_text": bugs, "formatting": formatting, "segments": segments}
    path = output_directory / REPORT_FILENAME
    write_text(path, environment.get_template(template_name).render(context))
    return path
