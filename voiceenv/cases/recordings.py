"""Weighs three explanations of a recording of any length, in time that is linear in its segments."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from voiceenv.cases.posterior import Posterior

Floats = NDArray[np.float64]

MEAN_STRETCH_SEGMENTS = 3.0  # The expected length of a synthetic stretch in a human call.
_OTHER_VOICE_SHARE = 0.5  # Of stretches. The others copy the host's voice, and so share its offset.
_DEGREES_OF_FREEDOM = 30.0  # Of the Student's t noise. A long call has outliers that a Gaussian would call fake.
_OFFSETS = np.arange(-8, 25) / 16  # The host's offsets to try: steps back along the generators' mean shift.
_DRIFT = 0.02  # The chance, at each segment, that the host's offset moves one step up, and likewise down.
_PRIOR_PAIRS = 8  # How many pairs of segments the fitted noise counts for, beside the recording's own.
_TINY = 1e-300
_BEFORE, _AFTER, _FIRST_STRETCH = 0, 1, 2  # The phases: real so far, real again, and each kind of stretch.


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


def explain_recording(model: "Posterior", readings: Floats) -> RecordingBelief:
    """`readings` is (segments, tools), and holds at least one number."""
    residuals, precisions = model.residuals(readings)
    weighted = (precisions @ residuals[..., None])[..., 0]
    # The offset's variance bounds this ratio: more segments of one voice soon add nothing.
    whole = model.whole_log_ratios(precisions.sum(axis=0), weighted.sum(axis=0))
    synthetic = float(np.logaddexp.reduce(whole + np.log(model.weights)))
    partly, in_stretch = _find_stretches(model, readings, residuals, precisions)

    def blend(share: float, usual: float, stray: float) -> float:
        with np.errstate(divide="ignore"):
            return float(np.logaddexp(np.log1p(-share) + usual, np.log(share) + stray))

    odd_human, unseen = model.strays.tolist()
    real = blend(odd_human, 0.0, synthetic)
    return RecordingBelief((0.0, blend(unseen, synthetic, 0.0) - real, blend(unseen, partly, 0.0) - real), in_stretch)


def _noise_factor(model: "Posterior", readings: Floats) -> float:
    """How much more this recording varies than the fitted noise does, along the generators' mean shift. At least 1.

    Otherwise a restless voice would gain evidence of a stretch with every minute. The estimate is the median change
    between neighbours, which a stretch hardly moves.
    """
    changes, precisions = model.residuals(np.diff(readings, axis=0) + model.mean)
    direction = precisions @ (model.weights @ model.shifts)
    variances = 2 * direction @ (model.weights @ model.shifts)
    squares = (direction * changes).sum(axis=1)[variances > 0] ** 2 / variances[variances > 0]
    if not len(squares):
        return 1.0
    own = float(np.median(squares)) / 0.455  # The median of a squared standard normal variable.
    return max(1.0, own ** (len(squares) / (len(squares) + _PRIOR_PAIRS)))


def _find_stretches(
    model: "Posterior", readings: Floats, residuals: Floats, precisions: Floats
) -> tuple[float, Floats]:
    """The log likelihood ratio of partly synthetic to all real, and each segment's chance of being in a stretch.

    This is the forward-backward algorithm on a hidden Markov model whose state is (the host's offset, the phase). About
    one stretch is expected however long the recording is, so the evidence that a stretch needs grows with the length.
    """
    segments = len(readings)
    precisions = precisions / (_noise_factor(model, readings) if segments > 1 else 1.0)
    if_real = np.linalg.solve(
        model.offset_precision + precisions.sum(axis=0), np.einsum("stu,su->t", precisions, residuals)
    )
    offsets = if_real - _OFFSETS[:, None] * (model.weights @ model.shifts)
    centres = offsets[:, None, :] + np.vstack([np.zeros((_FIRST_STRETCH, len(if_real))), model.shifts])
    exponents = -(_DEGREES_OF_FREEDOM + np.isfinite(readings).sum(axis=1)) / 2
    in_other_voice = _other_voice_likelihoods(model, residuals, precisions, exponents)

    def emission(segment: int) -> Floats:
        in_host_voice = _student_t(residuals[segment] - centres, precisions[segment], exponents[segment])
        return np.hstack([in_host_voice, np.tile(in_other_voice[segment], (len(offsets), 1))])

    start_chance = 1 / (segments + 1)
    stretch_weights = np.append((1 - _OTHER_VOICE_SHARE) * model.weights, _OTHER_VOICE_SHARE * model.weights)
    phase_moves = _phase_moves(start_chance, stretch_weights)
    offset_moves = _DRIFT * (np.eye(len(offsets), k=1) + np.eye(len(offsets), k=-1))
    offset_moves += np.diag(1 - offset_moves.sum(axis=1))
    log_prior = -((offsets @ model.offset_precision) * offsets).sum(axis=1) / 2
    all_real = np.exp(log_prior - log_prior.max())

    state = np.zeros((len(offsets), len(phase_moves)))
    forward = np.empty((segments, *state.shape), np.float32)
    state[:, _BEFORE], log_ratio = all_real, 0.0
    for segment in range(segments):
        likelihoods = emission(segment)
        state = offset_moves @ state @ phase_moves * likelihoods
        all_real = offset_moves @ all_real * likelihoods[:, _BEFORE]  # Scaled apart, so that neither underflows.
        total, real_total = state.sum(), all_real.sum()
        state, all_real = state / total, all_real / real_total
        forward[segment] = np.log(state + _TINY)
        log_ratio += np.log(total / real_total)
    log_ratio += np.log(state[:, _AFTER:].sum() + _TINY) - np.log1p(-((1 - start_chance) ** segments))

    backward = np.ones_like(state)
    backward[:, _BEFORE] = 0  # Only paths that hold a stretch count.
    in_stretch = np.empty(segments)
    for segment in reversed(range(segments)):
        joint = np.exp(forward[segment].astype(np.float64)) * backward
        in_stretch[segment] = joint[:, _FIRST_STRETCH:].sum() / joint.sum()
        backward = offset_moves @ (backward * emission(segment)) @ phase_moves.T
        backward /= backward.max()
    return float(log_ratio), in_stretch


def _student_t(gaps: Floats, precision: Floats, exponent: Floats) -> Floats:
    """The density of gaps (..., n, tools), without the factor that depends only on the precision matrix."""
    densities: Floats = (1 + ((gaps @ precision) * gaps).sum(axis=-1) / _DEGREES_OF_FREEDOM) ** exponent
    return densities


def _other_voice_likelihoods(model: "Posterior", residuals: Floats, precisions: Floats, exponents: Floats) -> Floats:
    """(segments, kinds): for a fake that is not in the host's voice. Its own offset is unknown, and counts as noise."""
    narrowing = np.linalg.inv(np.eye(len(model.mean)) + precisions @ model.between)
    densities = _student_t(residuals[:, None] - model.shifts, narrowing @ precisions, exponents[:, None])
    likelihoods: Floats = np.sqrt(np.linalg.det(narrowing))[:, None] * densities
    return likelihoods


def _phase_moves(start_chance: float, kind_weights: Floats) -> Floats:
    """The phases' transition matrix. A stretch keeps one kind of generator, and one voice, throughout."""
    moves = np.zeros((_FIRST_STRETCH + len(kind_weights),) * 2)
    moves[_BEFORE, _BEFORE] = moves[_AFTER, _AFTER] = 1 - start_chance
    moves[:_FIRST_STRETCH, _FIRST_STRETCH:] = start_chance * kind_weights
    moves[_FIRST_STRETCH:, _AFTER] = 1 / MEAN_STRETCH_SEGMENTS
    moves[_FIRST_STRETCH:, _FIRST_STRETCH:] = np.eye(len(kind_weights)) * (1 - 1 / MEAN_STRETCH_SEGMENTS)
    return moves
