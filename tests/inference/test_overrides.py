from types import SimpleNamespace

import pytest

from textattack_dala.inference.overrides import override_attributes


def test_attributes_are_restored_or_deleted_after_an_error():
    target = SimpleNamespace(existing=None)
    with pytest.raises(KeyError), override_attributes(target, existing=1, added=2):
        assert vars(target) == {"existing": 1, "added": 2}
        raise KeyError
    assert vars(target) == {"existing": None}
