import pytest
import torch

from textattack_dala.domain.goal import build_goal


@pytest.mark.parametrize(("target", "expected"), [(None, [-2.0, 3.0]), (2, [-2.0, -4.0])])
def test_margin_is_positive_only_on_success(target, expected):
    logits, labels = torch.tensor([[3.0, 0.0, 1.0], [1.0, 4.0, 0.0]]), torch.tensor([0, 0])
    assert build_goal(target).compute_margin(logits, labels).tolist() == expected
