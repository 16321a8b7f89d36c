"""95% intervals that take the speaker, and not the episode, as the unit of chance.

A pass fixes the share of each class, so every resample is weighted back to those shares.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent_client.evaluation.detection import DetectionScores, Floats, equal_error_rate, min_dcf
from agent_client.evaluation.t_distribution import critical_value, p_value

RESAMPLES = 400
ASSUMED_ICC = 0.2  # The correlation within a speaker that degrees of freedom assume. Errors use the real one.
_CHUNK = 1 << 20  # Weights held at once.


class Estimate(NamedTuple):
    """The bounds are None where there are too few speakers, and the value too where it is not defined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class ClusteredSample:
    """Episodes, as the class that the seed chose and the speaker of each."""

    def __init__(self, classes: Sequence[object], speakers: Sequence[str]) -> None:
        numbers: dict[str, int] = {}
        self._speaker = np.array([numbers.setdefault(name, len(numbers)) for name in speakers], np.intp)
        self.speakers = len(numbers)
        self._class = np.unique(np.array(classes), return_inverse=True)[1]
        self._counts = self._by_speaker(np.ones(len(classes)))  # (speakers, classes)
        self._shares = self._counts.sum(axis=0) / max(1, len(classes))
        self.has_intervals = bool(len(classes)) and bool(((self._counts > 0).sum(axis=0) > 1).all())

    def mean(self, values: Sequence[float] | Floats, low: float, high: float, *, binary: bool = False) -> Estimate:
        """The mean of values that lie between `low` and `high`."""
        if not len(values):
            return Estimate()
        value = math.fsum(values) / len(values)
        if not self.has_intervals:
            return Estimate(value)
        share = (value - low) / (high - low)
        if binary and share in (0, 1):
            return Estimate(value, *self._wilson(share, 0))
        error, df = self._jackknife(np.asarray(values, float))
        if error < 1e-12 or not 0 < share < 1:
            return Estimate(value, value, value)
        lower, upper = self._wilson(share, error / (high - low), df)
        return Estimate(value, low + lower * (high - low), low + upper * (high - low))

    def difference(self, values: Sequence[float]) -> tuple[Estimate, float | None]:
        """The mean of paired differences, and the chance of one as far from 0 if the true mean is 0."""
        if not len(values):
            return Estimate(), None
        value = math.fsum(values) / len(values)
        if not self.has_intervals:
            return Estimate(value), None
        error, df = self._jackknife(np.array(values))
        if error < 1e-12:  # Every speaker agrees, which by chance alone is a run of like coin tosses.
            return Estimate(value, value, value), 1.0 if abs(value) < 1e-12 else 0.5 ** (self.speakers - 1)
        half_width = critical_value(df) * error
        return Estimate(value, value - half_width, value + half_width), p_value(value / error, df)

    def detection(self, p_fake: Floats, truth: NDArray[np.intp]) -> dict[str, Estimate]:
        """The calibration error, the EER and the minDCF. The last two need both classes."""
        found = dict.fromkeys(("calibration_error", "eer", "min_dcf"), Estimate())
        if not len(p_fake):
            return found
        scores, both = DetectionScores(p_fake, truth), 0 < truth.sum() < len(truth)
        gaps, eers, costs = [], [], []
        for weights in self._resamples():
            gaps.append(scores.calibration_gaps(weights))
            if both:
                rates = scores.error_rates(weights[(weights @ truth > 0) & (weights @ (1 - truth) > 0)])
                eers.append(equal_error_rate(*rates))
                costs.append(min_dcf(*rates))
        found["calibration_error"] = self._calibration_error(np.concatenate(gaps))
        if both:
            found["eer"], found["min_dcf"] = self._rate(np.concatenate(eers)), self._rate(np.concatenate(costs), True)
        return found

    def _by_speaker(self, values: Floats) -> Floats:
        classes = int(self._class.max(initial=0)) + 1
        sums = np.bincount(self._speaker * classes + self._class, values, self.speakers * classes)
        return sums.reshape(self.speakers, classes).astype(float)

    def _jackknife(self, values: Floats) -> tuple[float, float]:
        """The standard error of a mean, from leaving out each speaker in turn, and its degrees of freedom."""
        sums, counts = self._by_speaker(values), self._counts
        without = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts)
        moves = (without - sums.sum(axis=0) / counts.sum(axis=0)) * np.sqrt(1 - counts / counts.sum(axis=0))
        squares = (moves @ self._shares) ** 2
        # An error that rests on a few speakers' results is itself unsure.
        effective_df = 2 * squares.sum() ** 2 / max(len(squares) * squares.var(), 1e-300)
        # A few speakers may agree by luck, and cannot be worth more than independent episodes.
        independent = ((values - (sums.sum(axis=0) / counts.sum(axis=0))[self._class]) ** 2).sum() / len(values) ** 2
        return math.sqrt(max(squares.sum(), independent)), round(max(1, min(self._df, float(effective_df))), 2)

    @cached_property
    def _df(self) -> float:
        """Satterthwaite's degrees of freedom, which a few large speakers keep low, less one for each class's mean."""
        sizes = self._counts.sum(axis=1)
        variances = sizes * (1 + ASSUMED_ICC * (sizes - 1))
        return round(max(1, float(variances.sum() ** 2 / (variances**2).sum()) - len(self._shares)), 2)

    def _wilson(self, share: float, error: float, df: float | None = None) -> tuple[float, float]:
        """Wilson's interval, for as many independent episodes as would give this error. It stays within 0 and 1."""
        sizes = self._counts.sum(axis=1)
        size = share * (1 - share) / error**2 if error else sizes.sum() ** 2 / (sizes**2).sum()
        k = float(critical_value(df or self._df) ** 2 / size)
        centre, half_width = (share + k / 2) / (1 + k), math.sqrt(k * share * (1 - share) + k * k / 4) / (1 + k)
        return min(share, max(0, centre - half_width)), max(share, min(1, centre + half_width))

    def _resamples(self) -> Iterator[Floats]:
        """The episodes' own weights, then those of draws of speakers."""
        yield np.ones((1, len(self._class)))
        if not self.has_intervals:
            return
        random = np.random.RandomState(0)  # Unlike the newer generators, its stream is fixed for good.
        rows = max(1, _CHUNK // len(self._class))
        for start in range(0, RESAMPLES, rows):
            draws = random.poisson(1, (min(rows, RESAMPLES - start), self.speakers))
            totals = draws @ self._counts
            kept = (totals > 0).all(axis=1)
            if kept.any():
                yield draws[kept][:, self._speaker] * (self._shares / totals[kept])[:, self._class]

    def _spread(self, resampled: Floats) -> float:
        """Resampling few speakers understates the spread, as dividing by n and not n - 1 does."""
        return float(resampled.std()) * math.sqrt(1 + 1 / self._df)

    def _rate(self, values: Floats, cost: bool = False) -> Estimate:
        """`values` has the rate itself, then its resamples."""
        value = min(1.0, max(0.0, float(values[0])))
        if not self.has_intervals:
            return Estimate(value)
        error = self._spread(values[1:])
        if value < 1e-12 or (value > 1 - 1e-12 and not cost):
            return Estimate(round(value), *self._wilson(round(value), 0))
        if error < 1e-12:
            return Estimate(value, value, value)
        if not cost:
            return Estimate(value, *self._wilson(value, error))
        # A cost adds two rates, at a threshold chosen on these very episodes. Resamples show half of that bias.
        low, high = self._wilson(value / 2, error / 2)
        return Estimate(value, 2 * low, min(1.0, 2 * high + 2 * max(0.0, value - float(values[1:].mean()))))

    def _calibration_error(self, gaps: Floats) -> Estimate:
        """Chance alone opens gaps, most where the true gap is small, so the bounds lie mostly below the value."""
        value = float(np.abs(gaps[0]).sum())
        if not self.has_intervals:
            return Estimate(value)
        noise, t = gaps[1:] - gaps[0], critical_value(self._df)
        sure = np.where(np.abs(gaps[0]) > t * noise.std(axis=0), gaps[0], 0)
        most, least = (np.abs(true + noise).sum(axis=1) - np.abs(true).sum() for true in (sure, gaps[0]))
        low, high = value - most.mean() - t * self._spread(most), value - least.mean() + t * self._spread(least)
        return Estimate(value, max(0.0, float(low)), min(1.0, max(value, float(high))))
