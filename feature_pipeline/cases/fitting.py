"""Fits one tool in one channel: from its values to readings, the natural log of the likelihood ratio of fake to real.

A ridge probe turns a vector into a score and a calibration turns the score into a reading. The calibration is fitted on
scores of speakers that the probe did not see and, where generators are named, of generators that it did not see.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

from feature_pipeline.cases.calibration import Calibration, calibrate
from feature_pipeline.cases.domain import DomainFit, fit_domain
from feature_pipeline.cases.packed_arrays import pack, unpack
from feature_pipeline.cases.probes import Design, Floats, Rows, chunks, fit_ridge, mean_and_scale, standardize
from voiceenv.cases.tasks import MAX_READING
from voiceenv.errors import DatasetError

__all__ = ["DomainFit", "ToolFit", "fit_domain", "fit_tool"]

MIN_SPEAKERS = 2  # In each class. With fewer, no speaker can be held out, and every reading is 0.

_SPEAKER_FOLDS = 10
_GENERATOR_FOLDS, _SPEAKER_FOLDS_PER_GENERATOR = 6, 3
_UNSEEN_SHARE = 0.3  # The weight, in the calibration, of fakes from a generator that the probe did not see.
_RIDGE_PER_VALUE = 0.4  # The penalty on the sum of squared errors is this times the length of the vector.
_SEGMENTS_PER_SPEAKER = 4  # One speaker's segments are alike, so they count as at most this many examples.
_KNOTS = 33
_MIN_RANK_GAIN = 0.02  # In nats: how much better ranks must do before they replace a number itself.


@dataclass(frozen=True, eq=False)
class ToolFit:
    """A reading is `weights` times the standardized values, plus `intercept`.

    If `knots` is not empty, a number is first replaced by the normal score of its rank among these quantiles of train.
    """

    mean: NDArray[np.float32]
    scale: NDArray[np.float32]
    weights: NDArray[np.float32]
    intercept: float = 0.0
    knots: tuple[float, ...] = ()

    def read(self, values: Any) -> Floats:
        """(n,) readings of (n, d) vectors or (n,) numbers. A row with a value that is not finite reads NaN."""
        values = _as_matrix(values)
        if values.shape[1] != len(self.weights):
            raise DatasetError(f"the tool gave {values.shape[1]} numbers, but it was fitted on {len(self.weights)}")
        readings = np.full(len(values), np.nan)
        for part in chunks(np.flatnonzero(_available(values)), values.shape[1]):
            chunk = _normal_scores(values[part], self.knots) if self.knots else values[part]
            terms = standardize(chunk, self.mean, self.scale) * self.weights
            readings[part] = terms.sum(axis=1, dtype=np.float64) + self.intercept
        np.clip(readings, -MAX_READING, MAX_READING, out=readings)
        return readings

    def to_json(self) -> dict[str, Any]:
        arrays = {name: pack(getattr(self, name)) for name in ("mean", "scale", "weights")}
        return {**arrays, "intercept": self.intercept, "knots": list(self.knots)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ToolFit":
        mean, scale, weights = (unpack(stored[name]) for name in ("mean", "scale", "weights"))
        return cls(mean, scale, weights, stored["intercept"], tuple(stored["knots"]))


@dataclass(frozen=True)
class _TrainingSet:
    """The train rows that have a value. Speakers and generators are numbered, and -1 stands for no generator."""

    rows: Rows
    labels: Any
    speakers: Any
    generators: Any

    def speaker_count(self, label: int) -> int:
        return len(np.unique(self.speakers[self.labels == label]))

    def sample_size(self, label: int) -> float:
        return min(float(np.sum(self.labels == label)), _SEGMENTS_PER_SPEAKER * self.speaker_count(label))


def fit_tool(values: Any, labels: Any, speakers: Any, generators: Any, train: Any) -> tuple[ToolFit, Floats]:
    """The fit on the rows where `train` is true, and the readings of all rows.

    `values` is (n, d) or (n,), and a row that holds NaN is unavailable. `labels` is 1 for fake. `generators` is "" for
    a real or unnamed one. A train row's reading comes from a probe and a calibration that left its speaker out.
    """
    values, labels = _as_matrix(values), np.asarray(labels, int)
    rows = np.flatnonzero(np.asarray(train, bool) & _available(values))
    names = np.where(labels[rows] == 1, np.asarray(generators, str)[rows], "")
    training = _TrainingSet(
        rows,
        labels[rows],
        np.unique(np.asarray(speakers)[rows], return_inverse=True)[1],
        np.unique(np.append(names, ""), return_inverse=True)[1][:-1] - 1,
    )
    if min(training.speaker_count(0), training.speaker_count(1)) < MIN_SPEAKERS:
        zeros = np.zeros(values.shape[1], np.float32)
        return ToolFit(zeros, zeros, zeros), np.where(_available(values), 0.0, np.nan)
    with threadpool_limits(1):  # BLAS rounds differently on more threads, which would change the fingerprint.
        fit, held_out, loss = _fit(values, training)
        if values.shape[1] == 1:  # A probability, or a number with a long tail, is calibrated better by its rank.
            knots = tuple(np.quantile(values[rows].astype(float), (np.arange(_KNOTS) + 0.5) / _KNOTS).tolist())
            ranked, ranked_held_out, ranked_loss = _fit(_normal_scores(values, knots), training)
            if ranked_loss < loss - _MIN_RANK_GAIN:
                fit, held_out = replace(ranked, knots=knots), ranked_held_out
    readings = fit.read(values)
    readings[rows] = np.clip(held_out, -MAX_READING, MAX_READING)
    return fit, readings


def _fit(values: Any, training: _TrainingSet) -> tuple[ToolFit, Floats, float]:
    """The fit, the train rows' held-out readings, and the calibration's loss."""
    mean, scale = (array.astype(np.float32) for array in mean_and_scale(values, training.rows))
    design, labels = Design(values, training.rows, mean, scale), training.labels
    places = _speaker_places(training)
    folds = places % _SPEAKER_FOLDS
    by_speaker = folds[:, None] == np.arange(_SPEAKER_FOLDS)
    excluded, tested = _generator_folds(training, places)
    subsets = np.column_stack([np.ones(len(labels), bool), ~by_speaker, ~excluded])
    weights, intercepts = fit_ridge(design, labels, subsets, _RIDGE_PER_VALUE * design.width / len(labels))
    scores = design.times(weights) + intercepts

    # The calibration's examples: each row under its speaker's fold, and then under the fits without a generator.
    seen = scores[:, 1 : 1 + _SPEAKER_FOLDS][by_speaker]
    unseen_rows = np.nonzero(tested)[0]
    example_rows = np.concatenate([np.arange(len(labels)), unseen_rows])
    example_scores = np.concatenate([seen, scores[:, 1 + _SPEAKER_FOLDS :][tested]])
    repeats = np.bincount(unseen_rows, minlength=len(labels))
    example_weights = np.concatenate([1 - _UNSEEN_SHARE * (repeats > 0), _UNSEEN_SHARE / repeats[unseen_rows]])
    # The harmonic mean gives the size of a balanced sample that holds as much information.
    sizes = [4 / (1 / count(0) + 1 / count(1)) for count in (training.speaker_count, training.sample_size)]

    def calibration(included: Any) -> Calibration:
        return calibrate(example_scores, labels[example_rows], example_weights * included[example_rows], *sizes)

    held_out = np.zeros(len(labels))
    for fold in np.unique(folds):
        held_out[folds == fold] = calibration(folds != fold)(seen[folds == fold])
    final = calibration(np.ones(len(labels), bool))
    fit = ToolFit(mean, scale, (final.slope * weights[:, 0]).astype(np.float32), float(final(intercepts[0])))
    return fit, held_out, final.loss


def _speaker_places(training: _TrainingSet) -> Any:
    """Each row's speaker's place in an order by class and generator. Dealing places in turn gives stratified folds."""
    count = training.speakers.max() + 1
    has_real, last_generator = np.zeros(count, bool), np.full(count, -2)
    has_real[training.speakers[training.labels == 0]] = True
    fake = training.labels == 1
    np.maximum.at(last_generator, training.speakers[fake], training.generators[fake])
    has_fake = last_generator > -2
    order = np.lexsort((last_generator, has_fake.astype(int) - has_real))
    return np.argsort(order)[training.speakers]


def _generator_folds(training: _TrainingSet, places: Any) -> tuple[Any, Any]:
    """For each fit that leaves out some generators and some speakers: the rows it excludes, and those it is tested on.

    Both are boolean (rows, fits). There are no such fits unless two generators are named.
    """
    count = min(_GENERATOR_FOLDS, training.generators.max() + 1)
    excluded, tested = [], []
    for group in range(count if count > 1 else 0):
        unseen = (training.generators >= 0) & (training.generators % count == group)
        for part in range(_SPEAKER_FOLDS_PER_GENERATOR):
            held_out = places % _SPEAKER_FOLDS_PER_GENERATOR == part
            excluded.append(unseen | held_out)
            tested.append(held_out & (unseen | (training.labels == 0)))
    return np.array(excluded, bool).reshape(-1, len(places)).T, np.array(tested, bool).reshape(-1, len(places)).T


def _as_matrix(values: Any) -> Any:
    array = np.asarray(values)
    return array[:, None] if array.ndim == 1 else array


def _available(values: Any) -> NDArray[np.bool_]:
    available = np.zeros(len(values), bool)
    for part in chunks(np.arange(len(values)), values.shape[1]):
        available[part] = np.isfinite(values[part]).all(axis=1)
    return available


def _normal_scores(numbers: Any, knots: tuple[float, ...]) -> Any:
    distinct, places = np.unique(knots, return_inverse=True)
    scores = np.bincount(places, ndtri((np.arange(len(knots)) + 0.5) / len(knots))) / np.bincount(places)
    return np.interp(numbers, distinct, scores)
