"""Ridge regression of the label on a tool's vector, for many subsets of the rows at once.

The subsets are solved together by conjugate gradients, which only multiply by the data. So time is linear in the
rows and in the vector's length, and the rows are read in chunks.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

Z_LIMIT = 6  # Standardized values are clipped, so that one wild value cannot decide a score.
_CHUNK_VALUES = 1 << 21
_KEPT_VALUES = 1 << 26  # Standardized chunks are kept between passes up to this size (256 MB).
_TOLERANCE, _MAX_ITERATIONS = 1e-3, 150


def chunks(rows: Rows, width: int) -> Iterator[Rows]:
    size = max(1, _CHUNK_VALUES // max(1, width))
    return (rows[start : start + size] for start in range(0, len(rows), size))


def mean_and_scale(values: Any, rows: Rows) -> tuple[Floats, Floats]:
    """Each column's mean and reciprocal standard deviation over `rows`. A constant column has a scale of 0."""
    width = values.shape[1]
    mean = np.sum([values[part].sum(axis=0, dtype=np.float64) for part in chunks(rows, width)], axis=0) / len(rows)
    squares = np.sum([np.square(values[part] - mean).sum(axis=0) for part in chunks(rows, width)], axis=0)
    deviation = np.sqrt(squares / len(rows))
    varies = deviation > np.maximum(1e-6 * np.abs(mean), 1e-30)  # Anything less is the rounding of float32.
    return mean, np.divide(1, deviation, out=np.zeros(width), where=varies)


def standardize(values: Any, mean: Any, scale: Any) -> NDArray[np.float32]:
    clipped: NDArray[np.float32] = np.clip((values - mean) * scale, -Z_LIMIT, Z_LIMIT).astype(np.float32)
    return clipped


class Design:
    """The standardized training rows, as a matrix that can be multiplied from both sides."""

    def __init__(self, values: Any, rows: Rows, mean: Any, scale: Any) -> None:
        self.width = values.shape[1]
        self._values, self._mean, self._scale = values, mean, scale
        self._parts = list(chunks(rows, self.width))
        self._kept = [standardize(values[part], mean, scale) for part in self._parts[: _KEPT_VALUES // _CHUNK_VALUES]]

    def times(self, matrix: Floats) -> Floats:
        single = matrix.astype(np.float32)
        return np.concatenate([chunk @ single for chunk in self._chunks()], dtype=np.float64)

    def transposed_times(self, matrix: Floats) -> Floats:
        product, start = np.zeros((self.width, matrix.shape[1])), 0
        for chunk in self._chunks():
            product += (matrix[start : start + len(chunk)].astype(np.float32).T @ chunk).T
            start += len(chunk)
        return product

    def _chunks(self) -> Iterator[NDArray[np.float32]]:
        yield from self._kept
        for part in self._parts[len(self._kept) :]:
            yield standardize(self._values[part], self._mean, self._scale)


def fit_ridge(design: Design, labels: Any, subsets: Any, penalty: Any) -> tuple[Floats, Floats]:
    """Weights (width, fits) and intercepts (fits,) for targets of -1 and 1, with the classes weighted equally.

    `subsets` is a boolean (rows, fits). Each fit minimizes its mean squared error plus `penalty` times the squared
    norm of its weights. A subset that lacks a class gets zeros.
    """
    fake = labels[:, None] == 1
    counts = np.where(fake, (subsets & fake).sum(axis=0), (subsets & ~fake).sum(axis=0))
    both_classes = (subsets & fake).any(axis=0) & (subsets & ~fake).any(axis=0)
    shares = (subsets & both_classes) * 0.5 / np.maximum(counts, 1)

    def normal_product(vectors: Floats) -> Any:
        scores = design.times(vectors)
        return design.transposed_times(shares * (scores - (shares * scores).sum(axis=0))) + penalty * vectors

    residual = design.transposed_times(shares * np.where(fake, 1.0, -1.0))
    weights, direction = np.zeros_like(residual), residual.copy()
    error = np.square(residual).sum(axis=0)
    enough = _TOLERANCE**2 * error
    for _ in range(_MAX_ITERATIONS):
        unsolved = error > enough
        if not unsolved.any():
            break
        image = normal_product(direction)
        step = np.divide(error, (direction * image).sum(axis=0), out=np.zeros_like(error), where=unsolved)
        weights += step * direction
        residual -= step * image
        previous, error = error, np.square(residual).sum(axis=0)
        direction = residual + np.divide(error, previous, out=np.zeros_like(error), where=unsolved) * direction
    return weights, -(shares * design.times(weights)).sum(axis=0)
