"""Ridge logistic regression, tuned and calibrated by cross-validation over speakers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.uint8]
Speakers = NDArray[np.intp]
Mask = NDArray[np.bool_]

FOLDS = 5
PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003)  # The loss is the mean log loss + penalty * |weights|^2 / 2.
_MIN_Z_SCORE = 1.5  # Held-out scores count only if they are this many standard errors better than chance.
_Z_LIMIT = 4.0  # Inputs are clipped to this, so that one outlier cannot decide a verdict.


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def balanced(labels: Labels) -> Floats:
    """Return row weights that sum to a half in each class, as in an epoch of episodes."""
    return np.asarray(0.5 / np.bincount(labels, minlength=2)[labels])


def folds(labels: Labels, speakers: Speakers) -> Iterator[Mask]:
    """Yield the held-out rows of each fold of a stratified group k-fold, in which the groups are speakers.

    A fold is skipped if the other rows lack a class.
    """
    counts = np.zeros((speakers.max() + 1, 2))
    np.add.at(counts, (speakers, labels), balanced(labels))
    filled, fold_of = np.zeros((FOLDS, 2)), np.zeros(len(counts), np.intp)
    for speaker in np.argsort(-counts.sum(axis=1), kind="stable"):
        fold_of[speaker] = fold = (filled @ counts[speaker]).round(12).argmin()
        filled[fold] += counts[speaker]
    for number in range(FOLDS):
        held = fold_of[speakers] == number
        if held.any() and len(set(labels[~held].tolist())) == 2:
            yield held


def logistic(inputs: Floats, labels: Labels, penalty: float, start: Floats | None = None) -> Floats:
    """Return the weights of a ridge logistic regression with balanced classes, by Newton's method."""
    shares, ridge = balanced(labels), penalty * np.eye(inputs.shape[1])
    weights = np.zeros(inputs.shape[1]) if start is None else start
    for _ in range(50):
        p = sigmoid(inputs @ weights)
        gradient = inputs.T @ (shares * (p - labels)) + penalty * weights
        move = np.linalg.solve((inputs.T * (shares * p * (1 - p))) @ inputs + ridge, gradient)
        weights = weights - move
        if np.abs(move).max() < 1e-5:
            break
    return weights


def calibration(held_out: Floats, labels: Labels, speakers: Speakers) -> float:
    """Return the factor that turns held-out scores into log-odds of fake, or 0 if they may be no better than luck.

    The slope is Platt scaling with no intercept (Platt, 1999). z is the score test of that slope, with a variance
    that is clustered by speaker (Liang and Zeger, 1986). The slope is shrunk by 1 - (c / z)^2, which is the
    non-negative garrote (Breiman, 1995) with c = _MIN_Z_SCORE.
    """
    spread = float(held_out.std())
    if not spread or not _can_cross_validate(labels, speakers):
        return 0.0
    scores = held_out / spread
    by_speaker = np.bincount(speakers, balanced(labels) * scores * (labels - 0.5))
    z = by_speaker.sum() / max(np.sqrt((by_speaker**2).sum()), 1e-300)
    if z <= _MIN_Z_SCORE:
        return 0.0
    slope = logistic(scores[:, None], labels, 1 / len(labels))[0] / spread
    return float(slope * (1 - (_MIN_Z_SCORE / z) ** 2))


def _can_cross_validate(labels: Labels, speakers: Speakers) -> bool:
    """Return whether each class has two speakers, and as many clips as there are folds.

    A class's only speaker is never held out. Fewer clips cannot estimate their class's variance, and the score test
    would then pass scores that call everything the other class.
    """
    classes = [speakers[labels == label] for label in (0, 1)]
    return all(len(clips) >= FOLDS and len(np.unique(clips)) >= 2 for clips in classes)


def _design(z_scores: Floats) -> Floats:
    return np.concatenate([z_scores.clip(-_Z_LIMIT, _Z_LIMIT), np.ones((*z_scores.shape[:-1], 1))], axis=-1)


@dataclass(frozen=True)
class Detector:
    """A fitted and calibrated classifier, with its cross-validated results."""

    weights: Floats
    held_out: Floats  # Each train clip's probability of fake, from a fit without its speaker.
    skill: float  # The skill of the held-out probabilities.

    def p_fake(self, z_scores: Floats) -> float:
        return float(sigmoid(_design(z_scores) @ self.weights))


def fit_detector(z_scores: Floats, labels: Labels, speakers: Speakers) -> Detector:
    """Fit a detector, choosing the penalty and the calibration by cross-validation over speakers."""
    inputs, shares = _design(z_scores), balanced(labels)
    logits = np.zeros((len(PENALTIES), len(labels)))
    for held in folds(labels, speakers):
        weights = None
        for row, penalty in zip(logits, PENALTIES, strict=True):
            weights = logistic(inputs[~held], labels[~held], penalty, weights)
            row[held] = inputs[held] @ weights
    factors = np.array([calibration(row, labels, speakers) for row in logits])
    held_out = sigmoid(factors[:, None] * logits)
    skills = 1 - 4 * (held_out - labels) ** 2 @ shares
    best = int(skills.round(9).argmax())
    return Detector(factors[best] * logistic(inputs, labels, PENALTIES[best]), held_out[best], float(skills[best]))
