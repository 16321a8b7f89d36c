"""Weighs three explanations of a recording of any length, in time that is linear in its segments."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from voiceenv.cases.tasks import MAX_SEGMENTS

if TYPE_CHECKING:
    from voiceenv.cases.posterior import Posterior

Floats = NDArray[np.float64]

MEAN_STRETCH_SEGMENTS = 3.0  # The expected length of a synthetic stretch in a human call.
_DRIFT = 0.1  # The chance, at each segment, that a human starts to read like another kind of human.
_OWN_KIND_SHARE = 0.05
_OWN_KIND_SMOOTHING = 5.0  # Segments' worth of a typical human.
_NEIGHBOURS = 4  # On each side.
_BEFORE, _AFTER, _FIRST_STRETCH = 0, 1, 2  # The phases: real so far, real again, and each sort of stretch.


@dataclass(frozen=True, eq=False)
class RecordingBelief:
    """What the readings of one recording say. `prior` is the probability of any synthesis, before the readings."""

    log_likelihoods: tuple[float, float, float]  # All real, all synthetic, partly synthetic, up to a shared constant.
    in_stretch: Floats  # Each segment's probability of being synthetic, if the recording is partly synthetic.

    def probabilities(self, prior: float = 0.5) -> tuple[float, float, float]:
        """Of all real, all synthetic and partly synthetic. The last two share `prior` equally."""
        with np.errstate(divide="ignore"):
            logs = np.log([1 - prior, prior / 2, prior / 2]) + self.log_likelihoods
        weights = np.exp(logs - logs.max())
        real, synthetic, partly = (weights / weights.sum()).tolist()
        return real, synthetic, partly

    def p_fake(self, prior: float = 0.5) -> float:
        return 1 - self.probabilities(prior)[0]

    def segment_p_fake(self, prior: float = 0.5) -> Floats:
        _, synthetic, partly = self.probabilities(prior)
        return np.minimum(synthetic + partly * self.in_stretch, 1.0)


def explain_recording(model: "Posterior", likelihoods: Floats, informative: int) -> RecordingBelief:
    """`likelihoods` is (segments, profiles), and `informative` counts the segments that have a reading."""
    if not informative:
        return RecordingBelief((0.0, 0.0, 0.0), np.full(len(likelihoods), 1 / max(len(likelihoods), 1)))
    # A voice's segments are alike in more ways than its kind says, so a long call counts as MAX_SEGMENTS average ones.
    whole = np.log(likelihoods @ model.kinds.T).sum(axis=0) * min(1.0, MAX_SEGMENTS / informative)
    weights = np.exp(whole - whole.max())
    synthetic = float(np.log(weights @ model.fake_prior) - np.log(weights @ model.real_prior))
    partly, in_stretch = _find_stretches(model, likelihoods)
    return RecordingBelief((0.0, synthetic, partly), in_stretch)


def _like_the_rest(likelihoods: Floats, typical_human: Floats) -> Floats:
    """Each segment's likelihood in a kind of voice that is learnt from the rest of this recording.

    Without this kind, a voice that matches no fitted kind would gain evidence of a stretch with every minute. A
    segment's neighbours are left out, so that a short stretch cannot explain itself.
    """
    usage = typical_human
    for _ in range(8):
        profiles = likelihoods * usage
        profiles /= profiles.sum(axis=1, keepdims=True)
        usage = profiles.sum(axis=0) + _OWN_KIND_SMOOTHING * typical_human
    before = np.vstack([np.zeros_like(usage), np.cumsum(profiles, axis=0)])
    places = np.arange(len(likelihoods))
    near = before[np.minimum(places + _NEIGHBOURS + 1, len(places))] - before[np.maximum(places - _NEIGHBOURS, 0)]
    rest = usage - near
    own: Floats = (likelihoods * rest).sum(axis=1) / rest.sum(axis=1)
    return own


def _find_stretches(model: "Posterior", likelihoods: Floats) -> tuple[float, Floats]:
    """The log likelihood ratio of partly synthetic to all real, and each segment's chance of being in a stretch.

    This is the forward-backward algorithm on a hidden Markov model whose state is (the host's kind, the phase). About
    one stretch is expected however long the recording is, so the evidence that a stretch needs grows with the length.
    """
    is_human = model.real_prior >= model.fake_prior
    as_generator = likelihoods @ model.kinds[~is_human].T
    # The last kind of host is the recording's own.
    own = _like_the_rest(likelihoods, model.real_prior @ model.kinds)
    as_kind = np.column_stack([likelihoods @ model.kinds.T, own])
    as_swap = likelihoods @ np.vstack([model.swaps, model.real_prior @ model.swaps]).T
    real_prior = np.append((1 - _OWN_KIND_SHARE) * model.real_prior, _OWN_KIND_SHARE)
    segments, kinds = as_kind.shape
    start_chance = 1 / (segments + 1)
    phase_moves = _phase_moves(start_chance, model.fake_prior[~is_human])
    host_moves = np.eye(kinds)
    humans = np.flatnonzero(is_human)
    host_moves[humans] *= 1 - _DRIFT
    host_moves[np.ix_(humans, humans)] += _DRIFT * real_prior[humans] / real_prior[humans].sum()

    def emission(segment: int) -> Floats:
        table = np.empty((kinds, len(phase_moves)))
        table[:, :_FIRST_STRETCH] = as_kind[segment, :, None]
        table[:, _FIRST_STRETCH] = as_swap[segment]
        table[:, _FIRST_STRETCH + 1 :] = as_generator[segment]
        return table

    forward = np.empty((segments, kinds, len(phase_moves)))
    state = np.zeros(forward.shape[1:])
    state[:, _BEFORE] = real_prior
    all_real, log_ratio = real_prior, 0.0  # The same chain with no stretch, scaled apart so that neither underflows.
    for segment in range(segments):
        state = host_moves.T @ state @ phase_moves * emission(segment)
        all_real = all_real @ host_moves * as_kind[segment]
        total, real_total = state.sum(), all_real.sum()
        state, all_real = state / total, all_real / real_total
        forward[segment] = state
        log_ratio += np.log(total / real_total)
    log_ratio += np.log(state[:, _AFTER:].sum()) - np.log1p(-((1 - start_chance) ** segments))

    backward = np.ones_like(state)
    backward[:, _BEFORE] = 0  # Only paths that hold a stretch count.
    in_stretch = np.empty(segments)
    for segment in reversed(range(segments)):
        joint = forward[segment] * backward
        in_stretch[segment] = joint[:, _FIRST_STRETCH:].sum() / joint.sum()
        backward = host_moves @ (backward * emission(segment)) @ phase_moves.T
        backward /= joint.sum()
        backward = np.minimum(backward, 1e200)  # A state that the forward pass ruled out must not overflow.
    return float(log_ratio), in_stretch


def _phase_moves(start_chance: float, generator_prior: Floats) -> Floats:
    """The phases' transition matrix. A stretch is a fake of the host's own voice or one kind of generator."""
    sorts = np.concatenate([[generator_prior.sum() or 1.0], generator_prior])
    moves = np.zeros((_FIRST_STRETCH + len(sorts),) * 2)
    moves[_BEFORE, _BEFORE] = moves[_AFTER, _AFTER] = 1 - start_chance
    moves[:_FIRST_STRETCH, _FIRST_STRETCH:] = start_chance * sorts / sorts.sum()
    moves[_FIRST_STRETCH:, _AFTER] = 1 / MEAN_STRETCH_SEGMENTS
    moves[_FIRST_STRETCH:, _FIRST_STRETCH:] = np.eye(len(sorts)) * (1 - 1 / MEAN_STRETCH_SEGMENTS)
    return moves
