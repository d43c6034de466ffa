import pytest
import torch

from textattack_dala.domain.errors import DalaError, ModelUnavailableError
from textattack_dala.domain.failures import is_row_error


@pytest.mark.parametrize(
    ("error_class", "expected"),
    [
        (DalaError, True),
        (MemoryError, True),
        (torch.OutOfMemoryError, True),
        (ModelUnavailableError, False),
        (RuntimeError, False),
    ],
)
def test_only_input_and_memory_errors_are_row_errors(error_class, expected):
    assert is_row_error(error_class()) is expected
