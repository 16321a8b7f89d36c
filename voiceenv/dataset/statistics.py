"""What is fitted on a condition's train split: z-scores, centroids and the signals of the analysis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voiceenv.features import FAKE, FEATURE_NAMES, LABEL_NAMES, REAL

Floats = NDArray[np.float64]

COMPARISON_SIGNAL = "similarity_differential"
QUANTILE_LEVELS = tuple(percent / 100 for percent in (1, *range(5, 100, 5), 99))
_CHUNK_ROWS = 4096


def compare(z: Floats, centroids: Floats) -> tuple[Floats, Floats]:
    """Cosine similarities and Euclidean distances, each (n, 2), of z-scores (n, 48) to the centroids (2, 48).

    Sums run along rows and never through BLAS, whose rounding depends on the size of the batch.
    """
    rows = z[:, None, :]
    lengths = np.sqrt((rows * rows).sum(axis=2) * (centroids * centroids).sum(axis=1))
    gaps = rows - centroids
    return (rows * centroids).sum(axis=2) / np.maximum(lengths, 1e-300), np.sqrt((gaps * gaps).sum(axis=2))


def fit_statistics(table: NDArray[np.float32], labels: NDArray[np.uint8], train: NDArray[np.intp]) -> dict[str, Any]:
    """Fit on the rows `train`, a column at a time, so that the table is never copied whole."""
    fake = labels[train] == FAKE
    mean, std = np.empty((2, len(FEATURE_NAMES)))
    centroids = np.empty((2, len(FEATURE_NAMES)))
    signals = {}
    for slot, name in enumerate(FEATURE_NAMES):
        column = table[train, slot].astype(np.float64)
        mean[slot], std[slot] = column.mean(), column.std() or 1.0
        centroids[:, slot] = (np.array([column[~fake].mean(), column[fake].mean()]) - mean[slot]) / std[slot]
        signals[name] = _fit_signal(column, fake)
    chunks = (train[start : start + _CHUNK_ROWS] for start in range(0, len(train), _CHUNK_ROWS))
    cosines = np.concatenate([compare((table[rows] - mean) / std, centroids)[0] for rows in chunks])
    signals[COMPARISON_SIGNAL] = _fit_signal(cosines[:, REAL] - cosines[:, FAKE], fake)
    return {
        "mean": mean.tolist(),
        "std": std.tolist(),
        "centroids": dict(zip(LABEL_NAMES, centroids.tolist(), strict=True)),
        "quantile_levels": list(QUANTILE_LEVELS),
        "signals": signals,
    }


def _fit_signal(values: Floats, is_fake: NDArray[np.bool_]) -> dict[str, Any]:
    """The threshold is halfway between the classes' medians. Choosing the best cut would inflate the reliability."""
    real, fake = values[~is_fake], values[is_fake]
    typical_real, typical_fake = float(np.median(real)), float(np.median(fake))
    threshold = (typical_real + typical_fake) / 2
    fake_above = typical_fake >= typical_real
    says_fake = (values > threshold) == fake_above
    return {
        "typical_real": typical_real,
        "typical_fake": typical_fake,
        "threshold": threshold,
        "fake_above": fake_above,
        "reliability": float(says_fake[is_fake].mean() + 1 - says_fake[~is_fake].mean()) / 2,
        "real_quantiles": [float(f"{q:.5g}") for q in np.quantile(real, QUANTILE_LEVELS)],
        "fake_quantiles": [float(f"{q:.5g}") for q in np.quantile(fake, QUANTILE_LEVELS)],
    }
