"""Robust density estimation (Yoo et al., 2022, arXiv 2203.01677)."""

import torch
from torch import Tensor
lazy from sklearn.covariance import MinCovDet

from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.registry import register_detector
from textattack_dala.inference.readings import Readings

MAX_DIMENSION_COUNT, MAX_ROW_COUNT = 100, 2000
MIN_ROWS_PER_DIMENSION = 4
"""Limits the dimension count on small samples, where the covariance would be singular."""


@register_detector(sort_order=1)
class RobustDensity(Detector):
    """The negative log-likelihood under the predicted class's Gaussian.

    The features are reduced by kernel PCA with an RBF kernel, and each Gaussian is a minimum
    covariance determinant estimate. A class with too few rows uses the pooled covariance of all
    residuals.
    """

    name = "rde"
    needs = "features"

    def fit(self, readings: Readings, labels: Tensor) -> None:
        self.reference_features, labels = (
            readings.features[:MAX_ROW_COUNT].double(),
            labels[:MAX_ROW_COUNT],
        )
        class_sizes = labels.bincount(minlength=readings.logits.shape[1])
        dimension_count = min(
            MAX_DIMENSION_COUNT, max(int(class_sizes.max()) // MIN_ROWS_PER_DIMENSION, 2)
        )
        self.kernel_means = self._compute_kernel(self.reference_features).mean(dim=0)
        variances, axes = torch.linalg.eigh(self._compute_centred_kernel(self.reference_features))
        self.axes = (axes / variances.clamp(min=1e-12).sqrt())[:, -dimension_count:]
        points = self._project_features(self.reference_features)
        self.axes, points = self.axes / points.std(dim=0), points / points.std(dim=0)
        points_by_class = [points[labels == label] for label in range(len(class_sizes))]
        means = torch.stack(
            [
                class_points.sum(dim=0) / max(len(class_points), 1)
                for class_points in points_by_class
            ]
        )
        has_enough_rows = (class_sizes > 2 * dimension_count).tolist()
        pooled_whitening = (
            None if all(has_enough_rows) else _fit_robust_gaussian(points - means[labels])[1]
        )
        gaussians = [
            _fit_robust_gaussian(class_points) if is_estimable else (mean, pooled_whitening)
            for class_points, mean, is_estimable in zip(
                points_by_class, means, has_enough_rows, strict=True
            )
        ]
        self.means, self.whitenings = map(torch.stack, zip(*gaussians, strict=True))

    def score(self, readings: Readings) -> Tensor:
        classes = readings.logits.argmax(dim=1)
        offsets = self._project_features(readings.features.double()) - self.means[classes]
        whitened = (offsets[:, None] @ self.whitenings[classes])[:, 0]
        log_determinants: Tensor = torch.linalg.slogdet(self.whitenings)[1]
        return whitened.square().sum(dim=1) / 2 - log_determinants[classes]

    def _compute_kernel(self, features: Tensor) -> Tensor:
        return (-torch.cdist(features, self.reference_features).square() / features.shape[1]).exp()

    def _compute_centred_kernel(self, features: Tensor) -> Tensor:
        kernel = self._compute_kernel(features) - self.kernel_means
        return kernel - kernel.mean(dim=1, keepdim=True)

    def _project_features(self, features: Tensor) -> Tensor:
        return self._compute_centred_kernel(features).matmul(self.axes)


def _fit_robust_gaussian(points: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean, and W such that W W^T is the inverse covariance."""
    estimator = MinCovDet(random_state=0).fit(points.numpy())
    variances, axes = torch.linalg.eigh(torch.from_numpy(estimator.covariance_))
    return torch.from_numpy(estimator.location_), axes / variances.clamp(min=1e-9).sqrt()
