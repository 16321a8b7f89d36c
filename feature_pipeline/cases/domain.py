"""What the train split's audio is like, to choose a new recording's channel and to notice one that is unlike train.

Each class in each channel has a Gaussian, with a shrunken covariance, over each part of a segment's acoustics.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from feature_pipeline.cases.packed_arrays import pack, unpack
from feature_pipeline.speech.acoustics import BAND_EDGE, SPECTRUM

_VARIANCE_FLOOR = 0.25  # In dB squared. A difference of a fraction of a decibel never makes audio unfamiliar.
_TAIL_DEGREES = 8  # Channels are compared as Student's t, so that one odd segment does not decide.
_FOLDS = 5
_PARTS = (BAND_EDGE, SPECTRUM)


@dataclass(frozen=True, eq=False)
class _Gaussian:
    mean: Any
    whitening: Any  # Lower triangular: the inverse of the covariance's Cholesky factor.

    @classmethod
    def fit(cls, points: Any) -> "_Gaussian":
        count, width = points.shape
        centred = points - points.mean(axis=0)
        covariance = centred.T @ centred / count
        shrinkage = width / (width + count)
        covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * np.diag(covariance) + _VARIANCE_FLOOR)
        whitening = np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))
        return cls(points.mean(axis=0).astype(np.float32), whitening.astype(np.float32))

    def squared_distances(self, acoustics: Any) -> Any:
        return np.square(np.einsum("nk,jk->nj", acoustics - self.mean, self.whitening)).sum(axis=1)

    def log_densities(self, acoustics: Any) -> Any:
        tails = np.log1p(self.squared_distances(acoustics) / _TAIL_DEGREES) * (_TAIL_DEGREES + len(self.mean)) / 2
        return np.log(np.diag(self.whitening)).sum() - tails


@dataclass(frozen=True, eq=False)
class _ClassModel:
    """One class in one channel: a Gaussian for each of _PARTS."""

    parts: tuple[_Gaussian, ...]

    @classmethod
    def fit(cls, acoustics: Any) -> "_ClassModel":
        return cls(tuple(_Gaussian.fit(acoustics[:, part]) for part in _PARTS))

    def novelty(self, acoustics: Any) -> Any:
        pairs = zip(self.parts, _PARTS, strict=True)
        return np.column_stack([np.log1p(model.squared_distances(acoustics[:, part])) for model, part in pairs])

    def log_densities(self, acoustics: Any) -> Any:
        return sum(model.log_densities(acoustics[:, part]) for model, part in zip(self.parts, _PARTS, strict=True))


@dataclass(frozen=True, eq=False)
class DomainFit:
    """For each channel: a model of real and of fake audio, and the novelty of every segment of the case set.

    Novelty is the log of the squared Mahalanobis distance, as (segments, real or fake, band edge or spectrum). A train
    segment's comes from a model that never saw its speaker, so it shows how far from train a new speaker usually lies.
    """

    classes: dict[str, tuple[_ClassModel, ...]]
    segment_novelty: dict[str, Any]

    def nearest_channel(self, acoustics: Any) -> str:
        """The channel that a recording's (segments, k) acoustics are most like."""

        def log_density(channel: str) -> float:
            return float(np.logaddexp(*(model.log_densities(acoustics) for model in self.classes[channel])).sum())

        return max(self.classes, key=log_density)

    def novelty(self, acoustics: Any, channel: str) -> Any:
        return np.stack([model.novelty(acoustics) for model in self.classes[channel]], axis=1)

    def to_json(self) -> dict[str, Any]:
        return {
            channel: {
                "classes": [[[pack(part.mean), pack(part.whitening)] for part in model.parts] for model in models],
                "novelty": pack(self.segment_novelty[channel], "<f2"),
            }
            for channel, models in self.classes.items()
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "DomainFit":
        def gaussian(mean: str, whitening: str) -> _Gaussian:
            centre = unpack(mean)
            return _Gaussian(centre, unpack(whitening).reshape(len(centre), len(centre)))

        classes, novelty = {}, {}
        for channel, fit in stored.items():
            classes[channel] = tuple(_ClassModel(tuple(starmap(gaussian, parts))) for parts in fit["classes"])
            novelty[channel] = unpack(fit["novelty"], "<f2").reshape(-1, 2, len(_PARTS))
        return cls(classes, novelty)


def fit_domain(acoustics: Mapping[str, Any], speakers: Any, train: Any, labels: Any) -> DomainFit:
    """`acoustics` has an (n, k) array for each channel. A channel in which train lacks a class is left out."""
    folds = np.unique(np.asarray(speakers), return_inverse=True)[1] % _FOLDS
    classes, novelty = {}, {}
    for channel, values in acoustics.items():
        points = np.asarray(values, float)
        usable = np.asarray(train, bool) & np.isfinite(points).all(axis=1)
        members = [usable & (np.asarray(labels) == label) for label in (0, 1)]
        if not all(rows.any() for rows in members):
            continue
        with threadpool_limits(1):
            classes[channel] = tuple(_ClassModel.fit(points[rows]) for rows in members)
            novelty[channel] = np.stack([model.novelty(points) for model in classes[channel]], axis=1)
            for label, fold in np.ndindex(2, _FOLDS):
                held_out, others = usable & (folds == fold), members[label] & (folds != fold)
                if others.any():
                    novelty[channel][held_out, label] = _ClassModel.fit(points[others]).novelty(points[held_out])
    return DomainFit(classes, novelty)
