"""What the train split's audio is like in each channel, to place a new recording in one or to notice that none fits.

Each channel is a Gaussian over `feature_pipeline.speech.acoustics`, with a shrunken covariance.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from feature_pipeline.cases.packed_arrays import pack, unpack

_VARIANCE_FLOOR = 0.25  # In dB squared. A difference of a fraction of a decibel never makes audio unfamiliar.
_TAIL_DEGREES = 8  # Channels are compared as Student's t, so that one odd segment does not decide.
_FOLDS = 5
_USUAL_QUANTILE = 0.95


@dataclass(frozen=True, eq=False)
class _Gaussian:
    mean: Any
    whitening: Any  # Lower triangular: the inverse of the covariance's Cholesky factor.

    def distances(self, acoustics: Any) -> Any:
        """Squared Mahalanobis distances."""
        return np.square(np.einsum("nk,jk->nj", acoustics - self.mean, self.whitening)).sum(axis=1)

    def log_density(self, acoustics: Any) -> float:
        tails = np.log1p(self.distances(acoustics) / _TAIL_DEGREES) * (_TAIL_DEGREES + len(self.mean)) / 2
        return float(np.log(np.diag(self.whitening)).sum() - tails.mean())


@dataclass(frozen=True, eq=False)
class DomainFit:
    """`limits` has, for each channel, the distance that 95% of held-out speakers' segments stay within."""

    channels: dict[str, _Gaussian]
    limits: dict[str, float]

    def nearest_channel(self, acoustics: Any) -> str:
        """The channel that a recording's (segments, k) acoustics are most like."""
        return max(self.channels, key=lambda channel: self.channels[channel].log_density(acoustics))

    def novelty(self, acoustics: Any, channel: str) -> Any:
        """Each segment's distance from train, as a multiple of the channel's limit."""
        return self.channels[channel].distances(acoustics) / self.limits[channel]

    def to_json(self) -> dict[str, Any]:
        return {
            channel: {"mean": pack(fit.mean), "whitening": pack(fit.whitening), "limit": self.limits[channel]}
            for channel, fit in self.channels.items()
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "DomainFit":
        channels = {}
        for channel, fit in stored.items():
            mean = unpack(fit["mean"])
            channels[channel] = _Gaussian(mean, unpack(fit["whitening"]).reshape(len(mean), len(mean)))
        return cls(channels, {channel: fit["limit"] for channel, fit in stored.items()})


def fit_domain(acoustics: Mapping[str, Any], speakers: Any, train: Any) -> DomainFit:
    """`acoustics` has an (n, k) array for each channel. A channel without a usable train row is left out."""
    channels, limits = {}, {}
    for channel, values in acoustics.items():
        rows = np.asarray(train, bool) & np.isfinite(values).all(axis=1)
        if not rows.any():
            continue
        points = np.asarray(values[rows], float)
        folds = np.unique(np.asarray(speakers)[rows], return_inverse=True)[1] % _FOLDS
        with threadpool_limits(1):
            channels[channel] = _fit_gaussian(points)
            held_out = [
                _fit_gaussian(points[folds != fold] if folds.any() else points).distances(points[folds == fold])
                for fold in np.unique(folds)
            ]
        limits[channel] = round(max(float(np.quantile(np.concatenate(held_out), _USUAL_QUANTILE)), 1.0), 3)
    return DomainFit.from_json(DomainFit(channels, limits).to_json())  # Rounded as it will be stored.


def _fit_gaussian(points: Any) -> _Gaussian:
    count, width = points.shape
    centred = points - points.mean(axis=0)
    covariance = centred.T @ centred / count
    shrinkage = width / (width + count)
    covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * np.diag(covariance) + _VARIANCE_FLOOR)
    return _Gaussian(points.mean(axis=0), np.tril(np.linalg.inv(np.linalg.cholesky(covariance))))
