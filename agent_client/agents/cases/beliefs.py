"""What the posterior believes about calls of the case game, and what one more measurement is expected to add.

Every method takes a batch of calls, so that fitting a policy and playing it run the same arithmetic. Its `readings` are
(calls, segments, tools), with NaN where there is none.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voiceenv.cases.posterior import MAX_LOG_RATIO, Floats, Posterior

_GRID = np.linspace(0, 1, 10, dtype=np.float32)[:, None]  # Looking ahead, a reading is tried at this many values.
_TAIL = 2.4  # How far the grid reaches past the outermost means, in standard deviations.
_DECISIVE = 7.0  # Means that are this many standard deviations apart might as well be further.


class Outlook(NamedTuple):
    """The belief about each call of a batch, and the worth of each measurement."""

    p_fake: Floats  # (calls,)
    places: Floats  # (calls, segments): the probability that each segment is fake.
    gains: Floats  # (calls, segments, tools): the skill that this one measurement is expected to add.


class _Update(NamedTuple):
    """The Gaussian update of the voice's offset, which is the same for every hypothesis but for its mean."""

    precisions: Floats  # (calls, segments, tools, tools): of each segment's noise.
    covariance: Floats  # (calls, 1, tools, tools): of the offset.
    # A hypothesis is a kind of generator at a place. A whole call has one place, and a spliced call one a segment.
    ratios: Floats  # (calls, places, kinds): each one's prior times its likelihood ratio.
    absorbed: Floats  # (calls, places, tools, kinds): the part of its shift that the offset's estimate has taken up.


class CallModel:
    """One channel's posterior, applied to a task in which all of a fake call is fake, or one segment."""

    def __init__(self, posterior: Posterior, spliced: bool) -> None:
        self.posterior, self.spliced = posterior, spliced

    def _update(self, readings: Floats) -> _Update:
        posterior, shifts = self.posterior, self.posterior.shifts.T
        residuals, precisions = posterior.residuals(readings)
        weighted = precisions @ residuals[..., None]
        total, total_weighted = precisions.sum(axis=1, keepdims=True), weighted.sum(axis=1, keepdims=True)
        covariance = np.asarray(np.linalg.inv(posterior.offset_precision + total), np.float64)
        shifted, shifted_weighted = (precisions, weighted) if self.spliced else (total, total_weighted)
        pulls = shifted @ shifts
        absorbed = covariance @ pulls
        surprise = shifted_weighted - shifted @ (covariance @ total_weighted)
        log_ratios = surprise[..., 0] @ shifts - np.einsum("cptk,cptk->cpk", pulls, shifts - absorbed) / 2
        ratios = np.exp(np.minimum(log_ratios, MAX_LOG_RATIO)) * (posterior.weights / shifted.shape[1])
        return _Update(precisions, covariance, ratios, absorbed)

    def p_fake(self, readings: Floats) -> Floats:
        return self.posterior.p_fake(self._update(readings).ratios.sum(axis=(1, 2)))

    def p_fake_given(self, readings: Floats, measured: NDArray[np.bool_]) -> Floats:
        """P(fake) when the same measurements (segments, tools) are taken of every call.

        The log ratios are then one linear function of the readings, which is many times faster than `p_fake`.
        """
        posterior, (segments, tools) = self.posterior, np.nonzero(measured)
        pairs = np.ix_(tools, tools)
        covariance = posterior.between[pairs] + (segments[:, None] == segments) * posterior.within[pairs]
        places = np.arange(len(measured))[:, None] == segments if self.spliced else np.ones((1, len(segments)))
        shifts = (places[:, None, :] * posterior.shifts[:, tools]).reshape(len(places) * len(posterior.shifts), -1).T
        slopes = np.linalg.solve(covariance, shifts)
        values = readings[:, segments, tools] - posterior.mean[tools]
        log_ratios = values.astype(np.float32) @ slopes.astype(np.float32)
        log_ratios -= ((slopes * shifts).sum(axis=0) / 2).astype(np.float32)
        priors = np.tile(posterior.weights / len(places), len(places)).astype(np.float32)
        ratios = np.exp(np.clip(log_ratios, -MAX_LOG_RATIO, MAX_LOG_RATIO)) @ priors
        p_fake = posterior.p_fake(ratios.astype(np.float64))
        if (incomplete := np.isnan(p_fake)).any():  # Some of their readings were unavailable.
            p_fake[incomplete] = self.p_fake(np.where(measured, readings[incomplete], np.nan))
        return p_fake

    def outlook(self, readings: Floats, *, with_gains: bool = True) -> Outlook:
        """The gains take most of the time. Without `with_gains` they are left at 0."""
        posterior, update = self.posterior, self._update(readings)
        by_place = update.ratios.sum(axis=2)
        ratio = by_place.sum(axis=1)
        odd_human, unseen = posterior.strays.tolist()
        like_human, like_generator = 1 - odd_human + unseen, 1 - unseen + odd_human
        total = like_human + like_generator * ratio
        if self.spliced:
            places = (unseen / by_place.shape[1] + (1 - unseen) * by_place) / total[:, None]
        else:
            places = posterior.p_fake(ratio)[:, None].repeat(readings.shape[1], axis=1)
        if not with_gains:
            return Outlook(posterior.p_fake(ratio), places, np.zeros(readings.shape))

        # A calibrated verdict's expected skill is (2p - 1)^2, so a measurement adds 4 times the variance of p. And p is
        # a linear function of the probability that the call reads like a generator, with this slope.
        slope = (1 - unseen) / like_generator - unseen / like_human
        chances = update.ratios * (like_generator / total)[:, None, None]
        return Outlook(posterior.p_fake(ratio), places, 4 * slope**2 * self._variances(update, chances))

    def _variances(self, update: _Update, chances: Floats) -> Floats:
        """How much each measurement would move the sum of `chances`, as a variance."""
        within = self.posterior.within
        # What a segment's own readings leave to be predicted from the offset. Its rows are 0 for tools already run.
        carried = np.eye(len(within)) - within @ update.precisions
        variance = np.einsum("cstu,cstu->cst", carried, within + carried @ update.covariance)
        scale = 1 / np.sqrt(np.maximum(variance, 1e-9))

        # Hypotheses that make this segment fake are merged into one Gaussian, and so are those that make another fake.
        here = chances.sum(axis=2, keepdims=True)
        shares = (chances / (here + 1e-300))[..., None]
        moves = carried @ (self.posterior.shifts.T - update.absorbed)
        mean = (moves @ shares)[..., 0] * scale
        spread = np.sqrt(1 + np.maximum((moves**2 @ shares)[..., 0] * scale**2 - mean**2, 0))
        fake = here.sum(axis=1, keepdims=True)
        groups = [(here, mean, spread)]
        if self.spliced:
            absorbed = update.absorbed @ chances[..., None]
            elsewhere = np.maximum(fake - here, 1e-9)
            move = carried @ (absorbed - absorbed.sum(axis=1, keepdims=True))
            groups.append((elsewhere, move[..., 0] * scale / elsewhere, np.ones(())))
        return _variance_of_posterior(1 - fake, groups)


def _variance_of_posterior(real: Floats, fakes: list[tuple[Floats, Floats, Floats]]) -> Floats:
    """A reading is standard normal with the chance `real`, or else from one of `fakes`: (chance, mean, deviation)."""
    shape = fakes[0][1].shape

    def flat(values: Floats) -> NDArray[np.float32]:
        return (values + np.zeros(shape)).astype(np.float32).ravel()

    means = [flat(mean).clip(-_DECISIVE, _DECISIVE) for _, mean, _ in fakes]
    low, high = np.minimum(means[0], 0) - _TAIL, np.maximum(means[0], 0) + _TAIL
    grid = low + _GRID * (high - low)

    def mass(chance: Floats, distances: NDArray[np.float32]) -> NDArray[np.float32]:
        density = np.exp(-0.5 * np.minimum(distances**2, 60))
        scaled: NDArray[np.float32] = density * (flat(chance) / density.sum(axis=0))
        return scaled

    fake = sum(
        mass(chance, (grid - mean) / flat(spread)) for (chance, _, spread), mean in zip(fakes, means, strict=True)
    )
    either = mass(real, grid) + fake
    variances: Floats = ((fake - either * flat(1 - real)) ** 2 / either).sum(axis=0).reshape(shape).astype(np.float64)
    return variances
