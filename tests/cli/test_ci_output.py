"""What CI servers parse: workflow commands in the log, and JUnit failures."""

import json
import logging
import re
from xml.etree import ElementTree

import pytest
from helpers import run_dala

from textattack_dala import DalaError, api
from textattack_dala.cli.streams import escape_standard_streams
from textattack_dala.cli.terminal import build_table, print_lines
from textattack_dala.report.ci_report import CiReport, JunitCase
from textattack_dala.report.junit import render_junit

PAYLOAD = (
    "::error::a\n::error::b\r::error::c\n \u00a0::add-mask::d ##[error]e ##vso[task.complete]f"
    "\nINJECTED\rINJECTED\u2028INJECTED\x85INJECTED"
)
VICTIM = f"""
def predict(texts):
    if any("poison" in text and "film" not in text for text in texts):
        raise ValueError({PAYLOAD!r})
    return [[0.1, 0.9] if "fine" in text else [0.9, 0.1] for text in texts]
"""


def assert_no_command(output):
    """Apply the rules of GitHub's ActionCommand.cs and of Azure's Command.cs to each line."""
    for line in re.split(r"[\r\n]", output):
        assert not line.lstrip().startswith("::")
        assert "##[" not in line
        assert "##vso[" not in line


def assert_escaped(output):
    assert "add-mask" in output
    assert_no_command(output)
    assert not any(line.lstrip().startswith("INJECTED") for line in output.splitlines())


@pytest.mark.slow
def test_rows_labels_column_names_and_victim_errors_are_escaped(tmp_path):
    (tmp_path / "victim.py").write_text(VICTIM)
    rows = [{PAYLOAD: text, "label": 1} for text in (f"fine {PAYLOAD}", "a fine poison film")]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    output = run_dala(
        *("attack", "--model", f"{tmp_path}/victim.py:predict", "--data", tmp_path / "rows.json"),
        *("--label-names", f"{PAYLOAD} 0,{PAYLOAD} 1", "--out", tmp_path / "run"),
        *("--edits", "typo", "--no-judge", "--query-budget", 50),
    )
    assert_escaped(output)


@pytest.mark.parametrize(("error_type", "code"), [(DalaError, 2), (RuntimeError, 3)])
def test_logs_errors_and_tracebacks_are_escaped_and_keep_their_lines(monkeypatch, error_type, code):
    def raise_error(*_):
        logging.getLogger("textattack_dala.test").warning("%s", PAYLOAD)
        raise error_type(f"{PAYLOAD}\nLast line.")

    monkeypatch.setattr(api, "report", raise_error)
    output = run_dala("report", "run", code=code)
    assert_escaped(output)
    assert output.splitlines()[-1] == "  | Last line."


def test_usage_error_is_escaped():
    assert_no_command(run_dala("report", "run", "##[error]a", code=2))


def test_wrapped_table_cells_are_escaped(capsys):
    with escape_standard_streams():
        print_lines(
            PAYLOAD, build_table([["class", "rate"], [PAYLOAD, "1"], ["a" + ":" * 600, "2"]])
        )
    assert_escaped(capsys.readouterr().out)


def test_ordinary_text_is_unchanged(capsys):
    text = "std::vector ## heading [1] caf\u00e9"
    with escape_standard_streams():
        print_lines(text)
    assert capsys.readouterr().out == f"{text}\n"


@pytest.mark.parametrize(
    ("details", "expected"), [("", "Above <5%."), ("a\nb", "Above <5%.\n\na\nb")]
)
def test_junit_failure_body_starts_with_the_reason(details, expected):
    case = JunitCase("gate", "limit", details, failure="Above <5%.")
    report = ElementTree.fromstring(render_junit(CiReport("compare", "", "", [], [], [], [case])))
    failure = report.find(".//failure")
    assert (failure.get("message"), failure.text) == ("Above <5%.", expected)
