"""JUnit XML, which CI servers show as tests."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from more_itertools import map_reduce

from textattack_dala.domain.escaping import escape_control_characters
from textattack_dala.report.ci_report import CiReport, JunitCase

_INVALID_XML_PATTERN = re.compile(r"[\ud800-\udfff\ufffe\uffff]")
"""Characters that XML forbids, other than control codes."""


def render_junit(ci_report: CiReport) -> str:
    title = f"dala {ci_report.command}"
    root = Element("testsuites", _count_cases(ci_report.cases), name=title)
    for group, cases in map_reduce(ci_report.cases, lambda case: case.group).items():
        suite = SubElement(root, "testsuite", _count_cases(cases), name=f"{title}: {group}")
        class_name = f"dala.{ci_report.command}.{group}"
        for case in cases:
            test = SubElement(
                suite, "testcase", classname=class_name, name=_escape_xml_text(case.name), time="0"
            )
            if case.failure:
                # GitLab displays the element's body and ignores its `message` attribute.
                body = "\n\n".join(filter(None, [case.failure, case.details]))
                SubElement(
                    test, "failure", message=_escape_xml_text(case.failure)
                ).text = _escape_xml_text(body)
                continue
            if case.skipped:
                SubElement(test, "skipped", message=_escape_xml_text(case.skipped))
            if case.details:
                SubElement(test, "system-out").text = _escape_xml_text(case.details)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _count_cases(cases: Sequence[JunitCase]) -> dict[str, str]:
    failures = sum(bool(case.failure) for case in cases)
    skipped = sum(bool(case.skipped and not case.failure) for case in cases)
    counts = {"tests": len(cases), "failures": failures, "errors": 0, "skipped": skipped}
    return {name: str(count) for name, count in counts.items()}


def _escape_xml_text(text: str) -> str:
    return _INVALID_XML_PATTERN.sub(
        lambda match: ascii(match[0])[1:-1], escape_control_characters(text)
    )
