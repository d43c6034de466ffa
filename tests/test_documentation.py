"""Check the manual's links, and its coverage of the commands and of the public Python names."""

import dataclasses
import inspect
import re
import typing
from functools import cache
from operator import attrgetter

import pytest
import typer
from helpers import ROOT

import textattack_dala
from textattack_dala import api, perturbations
from textattack_dala.cli import app

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/api.md").read_text(encoding="utf-8")
CORE_NAMES = {*api.__all__, "Candidate", "DalaError", "Detector", "Edit", "EditKind"}
CORE_NAMES |= {"Readings", "Request"}


@cache
def read_prose(path):
    """Return the page `path` without its fenced code blocks."""
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.M | re.S)


def list_anchors(path):
    """Return the anchors that GitHub derives from the headings of `path`."""
    headings = re.findall(r"^#+ (.*)", read_prose(path), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def list_broken_links(path):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(path)):
        filename, _, anchor = link.partition("#")
        target = path.parent / filename if filename else path
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    return broken_links


def list_documented_signatures():
    """Return a pytest parameter for each signature in the reference's Python blocks."""
    blocks = "".join(re.findall(r"```python\n(.*?)```", REFERENCE, re.S))
    return [
        pytest.param(
            name, source, id=name, marks=() if name in CORE_NAMES else pytest.mark.textattack
        )
        for name, source in re.findall(r"^([\w.]+)(\(.*?\))\n(?! )", blocks, re.M | re.S)
    ]


def get_default(owner, parameter):
    """Return the default of `parameter`, and call it if it is a dataclass's default factory."""
    field = getattr(owner, "__dataclass_fields__", {}).get(parameter.name)
    has_factory = field and field.default_factory is not dataclasses.MISSING
    return field.default_factory() if has_factory else parameter.default


def test_a_missing_file_or_anchor_is_a_broken_link(tmp_path):
    (tmp_path / "other.md").write_text("# The file's `layout`\n```sh\n# A comment\n```\n")
    links = ["other.md#the-files-layout", "other.md#a-comment", "missing.md", "#top", "#end"]
    (page := tmp_path / "page.md").write_text("# Top\n" + " ".join(f"[a]({x})" for x in links))
    assert list_broken_links(page) == ["other.md#a-comment", "missing.md", "#end"]


@pytest.mark.parametrize("path", PAGES, ids=attrgetter("name"))
def test_relative_links_and_anchors_resolve(path):
    assert list_broken_links(path) == []


def test_every_command_and_option_is_documented():
    text = "".join(
        (ROOT / "docs" / name).read_text("utf-8") for name in ("commands.md", "harden.md")
    )
    documented_names = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*|dala \w+", text))
    missing_names = [
        names
        for name, command in typer.main.get_command(app).commands.items()
        for names in [[f"dala {name}"], *(p.opts + p.secondary_opts for p in command.params)]
        if documented_names.isdisjoint(names) and not names[0].isidentifier()
    ]
    assert missing_names == []


def test_every_public_name_is_in_the_reference():
    names = {*textattack_dala.__all__, *api.__all__, *perturbations.__all__} - {"api"}
    assert names - set(re.findall(r"(?:`|^)(\w+)[`(]", REFERENCE, re.M)) == set()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        *((api, name) for name in api.__all__),
        *((perturbations, name) for name in perturbations.__all__),
        *(
            pytest.param(
                textattack_dala, name, marks=() if name in CORE_NAMES else pytest.mark.textattack
            )
            for name in textattack_dala.__all__
            if name != "api"
        ),
    ],
)
def test_the_annotations_of_every_public_name_resolve(module, name):
    owner = getattr(module, name)
    members = [
        member
        for member_name, member in (inspect.getmembers(owner) if inspect.isclass(owner) else ())
        if inspect.isfunction(member) and member.__module__.startswith("textattack_dala")
        if member_name == "__init__" or not member_name.startswith("_")
    ]
    for target in [*members, *([] if owner is textattack_dala.DalaError else [owner])]:
        signature, hints = inspect.signature(target), typing.get_type_hints(target)
        annotations = [*hints.values(), *(p.annotation for p in signature.parameters.values())]
        assert not any(isinstance(value, str | typing.ForwardRef) for value in annotations)


@pytest.mark.parametrize(("name", "source"), list_documented_signatures())
def test_the_reference_has_the_real_signature(name, source):
    namespace = {key: getattr(api, key) for key in api.__all__}
    exec(f"def documented{source}: ...", namespace)
    documented = inspect.signature(namespace["documented"]).parameters.values()
    owner = attrgetter(name)(api if name in api.__all__ else textattack_dala)
    actual = inspect.signature(owner).parameters.values()
    assert [(p.name, p.kind) for p in documented] == [(p.name, p.kind) for p in actual]
    for expected, parameter in zip(documented, actual, strict=True):
        assert expected.default in (..., get_default(owner, parameter)), parameter.name
