"""Measures clips, and encodes the evidence that the three requests show."""

import math
from array import array
from operator import itemgetter

import numpy as np

from env_service.classic.noise import standard_noise
from voiceenv.dataset.reading import Condition
from voiceenv.dataset.statistics import Floats
from voiceenv.features import FAKE, LABEL_NAMES, N_FEATURES, N_MFCC, REAL, SLOT, SPECTRAL_SCALARS, TEMPORAL_FEATURES
from voiceenv.rpc.joining import doubles_encoder, field_encoder
from voiceenv.v1 import observation_pb2 as pb

# The run-time noise on one request of the streaming task: the seed, the step, and the level in standard deviations.
Noise = tuple[int, int, float]


def _with_z_scores(names: tuple[str, ...]) -> tuple[str, ...]:
    return *names, *(f"{name}_normalized" for name in names)


_MFCC_MEANS = slice(SLOT["mfcc_mean_0"], SLOT["mfcc_mean_0"] + N_MFCC)
_MFCC_STDS = slice(SLOT["mfcc_std_0"], SLOT["mfcc_std_0"] + N_MFCC)
_temporal_slots = itemgetter(*(SLOT[name] for name in TEMPORAL_FEATURES))
_spectral_slots = itemgetter(*(SLOT[name] for name in SPECTRAL_SCALARS))

_as_temporal, _as_spectral, _as_comparison = (
    field_encoder(pb.VisibleFeatures, name) for name in ("temporal", "spectral", "comparison")
)
_as_comparison_result = field_encoder(pb.Observation, "comparison_result")
_as_temporal_scalars = doubles_encoder(pb.TemporalFeatures, *_with_z_scores(TEMPORAL_FEATURES))
_as_spectral_scalars = doubles_encoder(pb.SpectralFeatures, *_with_z_scores(SPECTRAL_SCALARS))
_as_means, _as_stds, _as_normalized_means, _as_normalized_stds = (
    field_encoder(pb.SpectralFeatures, name) for name in _with_z_scores(("mfcc_means", "mfcc_stds"))
)
_as_similarities = doubles_encoder(
    pb.Comparison,
    "cosine_similarity_to_real",
    "cosine_similarity_to_fake",
    "euclidean_distance_to_real",
    "euclidean_distance_to_fake",
    "similarity_differential",
)
_CLOSER_TO = [pb.Comparison(closer_to=name).SerializeToString() for name in LABEL_NAMES]


class Measurement:
    """The 48 features of one clip, with any noise, and all that a request could show of them.

    `temporal`, `spectral` and `comparison` are each an encoded VisibleFeatures that holds that one field, and
    `comparison_result` is the same for an Observation.
    """

    __slots__ = ("comparison", "comparison_result", "differential", "raw", "spectral", "temporal", "z_scores")

    def __init__(self, raw: "array[float]", z: "array[float]", cosines: list[float], distances: list[float]) -> None:
        self.raw, self.z_scores = raw, z
        self.temporal = _as_temporal(_as_temporal_scalars(_temporal_slots(raw) + _temporal_slots(z)))
        spectral = (
            _as_means(raw[_MFCC_MEANS].tobytes()),
            _as_stds(raw[_MFCC_STDS].tobytes()),
            _as_normalized_means(z[_MFCC_MEANS].tobytes()),
            _as_normalized_stds(z[_MFCC_STDS].tobytes()),
            _as_spectral_scalars(_spectral_slots(raw) + _spectral_slots(z)),
        )
        self.spectral = _as_spectral(b"".join(spectral))
        self.differential = cosines[REAL] - cosines[FAKE]
        closer_to = _CLOSER_TO[distances[FAKE] < distances[REAL]]
        comparison = _as_similarities((*cosines, *distances, self.differential)) + closer_to
        self.comparison, self.comparison_result = _as_comparison(comparison), _as_comparison_result(comparison)


class ConditionTable:
    """The features of one condition of one dataset version, with the statistics that were fitted on its train split."""

    def __init__(self, condition: Condition) -> None:
        statistics = condition.statistics
        self._condition = condition
        self._mean, self._std = (np.array(statistics[name][:N_FEATURES]) for name in ("mean", "std"))
        self._centroids = np.array([statistics["centroids"][name][:N_FEATURES] for name in LABEL_NAMES])
        self._centroid_squares = (self._centroids * self._centroids).sum(axis=1).tolist()
        self._centroids_and_origin = np.vstack([self._centroids, np.zeros(N_FEATURES)])

    def measure(self, clip: int, noise: Noise | None) -> Measurement:
        raw = self._condition.row(clip).astype(np.float64)
        if noise:
            seed, step, level = noise
            raw += standard_noise(seed, step) * level * self._std
        z_scores = (raw - self._mean) / self._std
        return Measurement(array("d", raw.tobytes()), array("d", z_scores.tobytes()), *self._compare(z_scores))

    def _compare(self, z_scores: Floats) -> tuple[list[float], list[float]]:
        """The cosine similarity and the distance to each centroid. `statistics.compare` does this for a table."""
        gaps = z_scores - self._centroids_and_origin
        to_real, to_fake, to_origin = np.add.reduce(gaps * gaps, axis=1).tolist()
        dot_products = np.add.reduce(z_scores * self._centroids, axis=1).tolist()
        cosines = [
            dot_products[c] / max(math.sqrt(to_origin * self._centroid_squares[c]), 1e-300) for c in (REAL, FAKE)
        ]
        return cosines, [math.sqrt(to_real), math.sqrt(to_fake)]
