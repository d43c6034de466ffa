"""The Data Alignment Loss, as defined in section 4.3 of the paper."""

import torch
from torch import Tensor

from textattack_dala.detectors.mahalanobis import compute_nearest_distance
from textattack_dala.domain.goal import compute_logit_margin


def compute_msp_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """[rows]: 1 - sigmoid(P(y_adv) - P(y_orig)), where y_adv is the likeliest wrong class."""
    return 1 - torch.sigmoid(-compute_logit_margin(logits.softmax(dim=1), labels))


def compute_md_loss(features: Tensor, means: Tensor, whitening: Tensor) -> Tensor:
    """[rows]: the log of the Mahalanobis distance to the training data."""
    with torch.autocast(features.device.type, enabled=False):
        return compute_nearest_distance(features.float(), means, whitening).log()
