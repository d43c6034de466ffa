"""The dispatch of --model, and the examples in the docstrings of the exported classes."""

import doctest

import pytest
from servers import open_test_victim

from textattack_dala.data import examples, layout
from textattack_dala.domain.errors import DalaError
from textattack_dala.victims import base, factory, options


def test_a_new_kind_needs_only_a_table_entry(monkeypatch):
    kind = factory.VictimKind(
        "a queue", lambda spec: spec.name.startswith("queue:"), lambda spec: spec.name[6:], ()
    )
    monkeypatch.setattr(factory, "VICTIM_KINDS", (kind, *factory.VICTIM_KINDS))
    assert open_test_victim("queue:reviews") == "reviews"
    with pytest.raises(DalaError, match=r"--positive requires .*; got a queue"):
        open_test_victim("queue:reviews", positive="spam")


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        ("name", {"request": "{}"}, "--request requires --model to be a URL; got a transformers"),
        ("a.py:f", {"answer_path": "a"}, "--answer-path requires .*; got a Python object"),
        (len, {"prompt": "sst2"}, "--prompt requires .*; got a Python object"),
        ("http://127.0.0.1", {"prompt": "sst2"}, "--prompt requires .*; got a URL"),
        ("name", {"prompt": "sst2", "positive": "a"}, "--positive requires .*; got a prompted"),
    ],
)
def test_an_option_of_another_kind_is_rejected(model, arguments, message):
    with pytest.raises(DalaError, match=message):
        open_test_victim(model, **arguments)


@pytest.mark.parametrize("module", [base, options, examples, layout])
def test_docstring_examples(module):
    result = doctest.testmod(module)
    assert result.attempted > result.failed == 0
