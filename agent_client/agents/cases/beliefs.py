"""What the posterior believes about calls of the case game, and what one more measurement is expected to add.

Every function takes a batch of calls, so that fitting a policy and playing it run the same arithmetic.
"""

from typing import NamedTuple

import numpy as np

from voiceenv.cases.posterior import MISSING, Floats, Posterior

_OUTCOMES = 10  # Looking ahead, a tool's possible readings are grouped into this many equally likely ranges.


class Outlook(NamedTuple):
    """The belief about each call of a batch, and the worth of each measurement."""

    p_fake: Floats  # (calls,)
    places: Floats  # (calls, segments): the probability that each segment is fake.
    gains: Floats  # (calls, segments, tools): the skill that this one measurement is expected to add.


class CallModel:
    """One channel's posterior, applied to a task in which all of a fake call is fake, or one segment.

    Its methods take `likelihoods` (calls, segments, profiles), from `Posterior.likelihoods`.
    """

    def __init__(self, posterior: Posterior, spliced: bool) -> None:
        self.posterior, self.spliced = posterior, spliced
        self._outcomes = _outcome_table(posterior)

    def evidence(self, likelihoods: Floats) -> tuple[Floats, Floats]:
        """For each segment and kind: its log likelihood, and the likelihood ratio of its being a spliced-in fake."""
        as_kind = _times(likelihoods, self.posterior.kinds.T)
        return np.log(as_kind), _times(likelihoods, self.posterior.swaps.T) / as_kind

    def combine(self, total_log_likelihood: Floats, mean_ratio: Floats) -> Floats:
        """P(fake) from the two parts of `evidence`, one summed and one averaged over each call's segments."""
        voice = np.exp(total_log_likelihood)
        real = voice @ self.posterior.real_prior
        fake = (voice * mean_ratio) @ self.posterior.real_prior if self.spliced else voice @ self.posterior.fake_prior
        p_fake: Floats = fake / (real + fake)
        return p_fake

    def outlook(self, likelihoods: Floats) -> Outlook:
        posterior = self.posterior
        calls, segments, _ = likelihoods.shape
        as_kind = _times(likelihoods, posterior.kinds.T)
        voice = as_kind.prod(axis=1, keepdims=True)
        others = voice / as_kind  # The likelihood of all the other segments.
        human = others * posterior.real_prior
        real = voice[:, 0] @ posterior.real_prior

        # `if_real` and `if_fake` are P(label, this segment's profile, the other segments' readings).
        if_real = _times(human, posterior.kinds)
        if self.spliced:
            ratios = _times(likelihoods, posterior.swaps.T) / (segments * as_kind)
            elsewhere = ratios.sum(axis=1, keepdims=True) - ratios
            if_fake = _times(human * elsewhere, posterior.kinds) + _times(human, posterior.swaps) / segments
            places = _times(ratios * voice, posterior.real_prior[:, None])[..., 0]
            fake = places.sum(axis=1)
        else:
            if_fake = _times(others * posterior.fake_prior, posterior.kinds)
            fake = voice[:, 0] @ posterior.fake_prior
            places = fake[:, None].repeat(segments, axis=1)
        total = real + fake
        p_fake = fake / total

        # A calibrated verdict's expected skill is (2p - 1)^2, so a measurement adds 4 times the variance of p.
        likelihoods = likelihoods / total[:, None, None]
        chance = _times((if_real + if_fake) * likelihoods, self._outcomes) + 1e-30
        chance_and_fake = _times(if_fake * likelihoods, self._outcomes)
        squares = _times((chance_and_fake**2 / chance).reshape(calls, -1, _OUTCOMES), np.ones((_OUTCOMES, 1)))
        gains = 4 * (squares.reshape(calls, segments, -1) - (p_fake**2)[:, None, None])
        return Outlook(p_fake, places / total[:, None], np.maximum(gains, 0))


def _times(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix` as one large product, which is several times faster than many small ones."""
    product: Floats = stack.reshape(-1, stack.shape[-1]) @ matrix
    return product.reshape(*stack.shape[:-1], matrix.shape[1])


def _outcome_table(posterior: Posterior) -> Floats:
    """P(range of readings | profile) as (profiles, tools * _OUTCOMES)."""
    usage = (posterior.real_prior + posterior.fake_prior) / 2 @ posterior.kinds
    columns = []
    for emission in posterior.emissions[:, :MISSING]:
        emission = emission / emission.sum(axis=0)
        chances = emission @ usage
        ranges = np.minimum((np.cumsum(chances) - chances / 2) * _OUTCOMES, _OUTCOMES - 1).astype(int)
        columns.append(emission.T @ np.eye(_OUTCOMES)[ranges])
    return np.hstack(columns)
