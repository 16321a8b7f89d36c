"""How good stated probabilities are. Each metric takes rows of weights, one row for each resample."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MISS_COST = 1.9  # ASVspoof 5's cost of rejecting a human, against 1 for accepting a fake.
BINS = 10


class DetectionScores:
    """Probabilities of fake, with the truth. Weights have the shape (resamples, episodes)."""

    def __init__(self, p_fake: Floats, truth: NDArray[np.intp]) -> None:
        self._order = np.argsort(p_fake, kind="stable")
        self._p, self._fake = p_fake[self._order], truth[self._order]
        self._ties = np.unique(self._p, return_index=True)[1]
        self._bins = np.unique(np.minimum((self._p * BINS + 1e-9).astype(int), BINS - 1), return_index=True)[1]

    def error_rates(self, weights: Floats) -> tuple[Floats, Floats]:
        """Humans rejected and fakes accepted, as the threshold rises from below every probability to above."""
        weights = weights[:, self._order]

        def accepted(of_class: Floats) -> Floats:
            total = np.pad(np.add.reduceat(of_class, self._ties, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
            return np.asarray(total / total[:, -1:])

        return 1 - accepted(weights * (1 - self._fake)), accepted(weights * self._fake)

    def bins(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """For each bin in use: its share of the weight, and that share times its mean probability and its fake rate."""
        shares = weights[:, self._order] / weights.sum(axis=1, keepdims=True)
        size, stated, fake = (np.add.reduceat(shares * x, self._bins, axis=1) for x in (1, self._p, self._fake))
        return size, stated, fake

    def calibration_gaps(self, weights: Floats) -> Floats:
        """Their magnitudes add up to the expected calibration error."""
        _, stated, fake = self.bins(weights)
        return stated - fake


def equal_error_rate(miss: Floats, false_accept: Floats) -> Floats:
    """Where the two rates cross, on a straight line between the thresholds on either side."""
    gap, rows = miss - false_accept, np.arange(len(miss))
    after = (gap <= 0).argmax(axis=1)
    way = gap[rows, after - 1] / (gap[rows, after - 1] - gap[rows, after])
    return np.asarray(miss[rows, after - 1] + way * (miss[rows, after] - miss[rows, after - 1]))


def min_dcf(miss: Floats, false_accept: Floats) -> Floats:
    return np.asarray((MISS_COST * miss + false_accept).min(axis=1))
