"""Logistic regression that claims no more than it can show on speakers it was not fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.uint8]
Speakers = NDArray[np.intp]
Mask = NDArray[np.bool_]

FOLDS = 5
PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003)  # On half the squared weights, against the mean log loss.
_DOUBT = 1.5  # Standard errors that a held-out slope must exceed to count at all.
_Z_LIMIT = 4.0  # One wild measurement must not decide a verdict.


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def balanced(labels: Labels) -> Floats:
    """Weights that give each class a half, as a pass does."""
    return np.asarray(0.5 / np.bincount(labels, minlength=2)[labels])


def folds(labels: Labels, speakers: Speakers) -> Iterator[Mask]:
    """The rows to hold out in turn: whole speakers, spread evenly by class, always leaving both classes to fit on."""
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
    """The weights of a ridge logistic regression with balanced classes, by Newton's method."""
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
    """The factor that turns held-out scores into log-odds of fake. It is 0 if their link to the label may be luck."""
    spread = float(held_out.std())
    if not spread:
        return 0.0
    scores = held_out / spread
    by_speaker = np.bincount(speakers, balanced(labels) * scores * (labels - 0.5))
    z = by_speaker.sum() / max(np.sqrt((by_speaker**2).sum()), 1e-300)
    if z <= _DOUBT:
        return 0.0
    slope = logistic(scores[:, None], labels, 1 / len(labels))[0] / spread
    return float(slope * (1 - (_DOUBT / z) ** 2))


def _design(z_scores: Floats) -> Floats:
    return np.concatenate([z_scores.clip(-_Z_LIMIT, _Z_LIMIT), np.ones((*z_scores.shape[:-1], 1))], axis=-1)


@dataclass(frozen=True)
class Detector:
    weights: Floats
    held_out: Floats  # Each lesson's probability of fake, from a fit without its speaker.
    skill: float  # Of those probabilities.

    def p_fake(self, z_scores: Floats) -> float:
        return float(sigmoid(_design(z_scores) @ self.weights))


def fit_detector(z_scores: Floats, labels: Labels, speakers: Speakers) -> Detector:
    """Cross-validation by speaker chooses the penalty and the calibration."""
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
