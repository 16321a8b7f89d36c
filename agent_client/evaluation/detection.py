"""The metrics of stated probabilities: Brier, the calibration error, and ASVspoof 5's EER, minDCF, actDCF and Cllr.

Each is written as the mean of a loss for each episode, so that one method gives all the intervals.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from agent_client.evaluation.intervals import ClusteredSample, Estimate, Floats

METRICS = ("brier", "calibration_error", "eer", "min_dcf", "act_dcf", "cllr")

MISS_COST = 1.9  # ASVspoof 5's cost of rejecting a human, against 1 for accepting a fake.
BINS = 10
SMALLEST_PROBABILITY = 1e-6  # A stated 0 or 1 is moved by this much, so that its log-likelihood ratio is finite.
_FOLDS = 5

Labels = NDArray[np.intp]
Loss = Callable[[Floats, Labels], Floats]  # From probabilities of fake and true labels to each episode's loss.


def log_likelihood_ratios(p_fake: Floats) -> Floats:
    """The natural log of human against fake, which is ASVspoof's direction. An agent is told that the odds are even."""
    p_fake = np.clip(p_fake, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    return np.asarray(np.log((1 - p_fake) / p_fake))


def _bin_of(p_fake: Floats) -> NDArray[np.intp]:
    return np.asarray(np.minimum((p_fake * BINS + 1e-9).astype(np.intp), BINS - 1))


def _cost(accepted: Floats, truth: Labels, miss_cost: float = MISS_COST) -> Floats:
    """The cost of each decision. It is doubled, because the DCF adds the two classes' rates where a mean averages."""
    return 2 * np.where(truth, accepted, miss_cost * (1 - accepted))


def _brier(p_fake: Floats, truth: Labels) -> Floats:
    return (p_fake - truth) ** 2


def _actual_cost(p_fake: Floats, truth: Labels) -> Floats:
    """The cost of deciding at the Bayes threshold, which is right if the probabilities are calibrated."""
    return _cost((log_likelihood_ratios(p_fake) >= -np.log(MISS_COST)).astype(float), truth)


def _cllr(p_fake: Floats, truth: Labels) -> Floats:
    return np.asarray(np.logaddexp(0, log_likelihood_ratios(p_fake) * (2 * truth - 1)) / np.log(2))


class DetectionScores:
    """Stated probabilities of fake, with the true label and the weight of each."""

    def __init__(self, p_fake: Floats, truth: Labels, weights: Floats) -> None:
        self._p_fake, self._truth, self._weights = p_fake, truth, weights
        self._levels, self._level = np.unique(p_fake, return_inverse=True)

    def error_rates(self) -> tuple[Floats, Floats]:
        """The rates of humans rejected and fakes accepted. At index i, the i lowest probabilities are accepted."""

        def accepted(label: int) -> Floats:
            totals = np.append(0, np.bincount(self._level, self._weights * (self._truth == label)).cumsum())
            return np.asarray(totals / totals[-1])

        return 1 - accepted(0), accepted(1)

    def bins(self) -> tuple[Floats, Floats, Floats]:
        """For each of the bins: its weight, and its weighted sums of the stated probability and of the true label."""
        bins = _bin_of(self._p_fake)
        size, stated, fake = (np.bincount(bins, self._weights * x, BINS) for x in (1, self._p_fake, self._truth))
        return size.astype(float), stated.astype(float), fake.astype(float)

    def equal_error_loss(self) -> Loss:
        """Errors at the threshold where the two rates cross. A probability that ties with it is accepted in part."""
        miss, false_accept = self.error_rates()
        gap = miss - false_accept
        after = int((gap <= 0).argmax())
        threshold, share = self._levels[after - 1], gap[after - 1] / (gap[after - 1] - gap[after])
        return lambda p_fake, truth: _cost((p_fake < threshold) + share * (p_fake == threshold), truth, 1) / 2

    def least_cost_loss(self) -> Loss:
        """Costs at the threshold that is best for these scores."""
        miss, false_accept = self.error_rates()
        thresholds = np.concatenate([[-1], (self._levels[1:] + self._levels[:-1]) / 2, [2]])
        threshold = thresholds[(MISS_COST * miss + false_accept).argmin()]
        return lambda p_fake, truth: _cost((p_fake < threshold).astype(float), truth)

    def calibration_loss(self) -> Loss:
        """Each probability's error, signed in the direction in which its bin errs for these scores."""
        _, stated, fake = self.bins()
        directions = np.sign((stated - fake).round(12))
        return lambda p_fake, truth: directions[_bin_of(p_fake)] * (p_fake - truth)


def detection_metrics(sample: ClusteredSample, p_fake: Floats, truth: Labels) -> dict[str, Estimate]:
    """Every metric in METRICS. All but Brier and the calibration error need both classes."""
    found = dict.fromkeys(METRICS, Estimate())
    if not len(truth):
        return found

    def estimate(losses: Floats, loss: Loss) -> Estimate:
        possible = np.concatenate([losses, loss(p_fake, 1 - truth)])
        return sample.mean(losses, float(possible.min()), float(possible.max()))

    def estimate_fitted(fit: Callable[[DetectionScores], Loss]) -> Estimate:
        """A loss that is fitted on the same episodes is biased one way, and a cross-validated one the other way."""
        loss = fit(scores)
        value, low, high = estimate(loss(p_fake, truth), loss)
        _, other_low, other_high = estimate(_cross_validated(fit, sample, p_fake, truth), loss)
        if low is None or high is None or other_low is None or other_high is None:
            return Estimate(value)
        return Estimate(value, max(0.0, min(low, other_low)), min(1.0, max(high, other_high)))

    scores = DetectionScores(p_fake, truth, sample.weights)
    found["brier"] = estimate(_brier(p_fake, truth), _brier)
    found["calibration_error"] = estimate_fitted(DetectionScores.calibration_loss)
    if sample.classes == 2:
        found["min_dcf"] = estimate_fitted(DetectionScores.least_cost_loss)
        for name, loss in (("eer", scores.equal_error_loss()), ("act_dcf", _actual_cost), ("cllr", _cllr)):
            found[name] = estimate(loss(p_fake, truth), loss)
    return found


def _cross_validated(
    fit: Callable[[DetectionScores], Loss], sample: ClusteredSample, p_fake: Floats, truth: Labels
) -> Floats:
    """Each episode's loss, under a fit that did not see its speaker."""
    losses = np.zeros(len(truth))
    for fold in range(_FOLDS):
        held_out = sample.speaker_numbers % _FOLDS == fold
        seen = ~held_out if len(np.unique(truth[~held_out])) == sample.classes else np.ones(len(truth), bool)
        weights = sample.weights[seen] / np.bincount(truth[seen], sample.weights[seen])[truth[seen]]
        losses[held_out] = fit(DetectionScores(p_fake[seen], truth[seen], weights))(p_fake[held_out], truth[held_out])
    return losses
