"""Distances from Gaussians fitted to the victim's features."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor
lazy from sklearn.covariance import ledoit_wolf

from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.registry import register_detector
from textattack_dala.inference.readings import Readings

MIN_VARIANCE_FRACTION = 1e-6


def fit_gaussians(features: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Return the group means [groups, hidden], and W such that W W^T is the inverse of the shared
    covariance.

    LayerNorm makes the sample covariance singular, so it is shrunk (Ledoit and Wolf, 2004).
    """
    group_ids, group_indexes = groups.unique(return_inverse=True)
    means = torch.stack([features[groups == group].mean(dim=0) for group in group_ids])
    covariance, _ = ledoit_wolf(
        (features - means[group_indexes]).double().numpy(), assume_centered=True
    )
    variances, axes = torch.linalg.eigh(torch.from_numpy(covariance))
    min_variance = max(MIN_VARIANCE_FRACTION * float(variances.mean()), 1e-12)
    return means, (axes / variances.clamp(min=min_variance).sqrt()).float().contiguous()


def compute_nearest_distance(features: Tensor, means: Tensor, whitening: Tensor) -> Tensor:
    """Return [texts]: the Mahalanobis distance to the nearest mean."""
    means, whitening = means.to(features.device), whitening.to(features.device)
    # Whiten each text once, not once per class. Centring first avoids cancellation error.
    points, centres = ((vectors - means.mean(dim=0)) @ whitening for vectors in (features, means))
    distances = torch.cdist(points, centres, compute_mode="donot_use_mm_for_euclid_dist")
    return distances.amin(dim=1)


@register_detector(is_default=True, sort_order=2)
class Mahalanobis(Detector):
    """sqrt((x - mu) S^-1 (x - mu)^T), for one Gaussian over all classes, as in the DALA paper."""

    name = "md"
    needs = "features"
    supports_gpu = True
    tensor_schema: ClassVar[Mapping[str, str]] = {"means": "means", "whitening": "whitening"}

    def fit(self, readings: Readings, labels: Tensor) -> None:
        self.means, self.whitening = fit_gaussians(readings.features, torch.zeros_like(labels))

    def score(self, readings: Readings) -> Tensor:
        return compute_nearest_distance(readings.features, self.means, self.whitening)


@register_detector(is_default=True, sort_order=3)
class ClassMahalanobis(Mahalanobis):
    """The distance to the nearest class, under a shared covariance (Lee et al., 2018)."""

    name = "class_md"

    def fit(self, readings: Readings, labels: Tensor) -> None:
        self.means, self.whitening = fit_gaussians(readings.features, labels)


@register_detector(is_default=True, sort_order=4)
class RelativeMahalanobis(ClassMahalanobis):
    """Squared class distance minus squared overall distance (Ren et al., 2021)."""

    name = "relative_md"
    tensor_schema: ClassVar[Mapping[str, str]] = {
        **ClassMahalanobis.tensor_schema,
        "overall_mean": "overall_mean",
        "overall_whitening": "overall_whitening",
    }

    def fit(self, readings: Readings, labels: Tensor) -> None:
        super().fit(readings, labels)
        overall_gaussian = fit_gaussians(readings.features, torch.zeros_like(labels))
        self.overall_mean, self.overall_whitening = overall_gaussian

    def score(self, readings: Readings) -> Tensor:
        overall_distance = compute_nearest_distance(
            readings.features, self.overall_mean, self.overall_whitening
        )
        return super().score(readings) ** 2 - overall_distance**2
