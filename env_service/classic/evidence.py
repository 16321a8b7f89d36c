"""Measures clips, and encodes the evidence that the three requests show."""

from array import array
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from env_service.classic.noise import standard_noise
from voiceenv.dataset.reading import Condition
from voiceenv.dataset.statistics import Floats, compare
from voiceenv.features import FAKE, LABEL_NAMES, N_FEATURES, N_MFCC, REAL, SLOT, SPECTRAL_SCALARS, TEMPORAL_FEATURES
from voiceenv.rpc.joining import doubles_encoder, field_encoder, field_prefixes
from voiceenv.v1 import observation_pb2 as pb

# The run-time noise on one request of the streaming task: the seed, the step, and the level in standard deviations.
Noise = tuple[int, int, float]


def _with_z_scores(names: tuple[str, ...]) -> tuple[str, ...]:
    return *names, *(f"{name}_normalized" for name in names)


def byte_range(first_feature: str, count: int) -> slice:
    """Where `count` neighbouring features lie in a row of float64."""
    return slice(8 * SLOT[first_feature], 8 * (SLOT[first_feature] + count))


_ROW = np.dtype((np.void, 8 * N_FEATURES))
_MFCC_MEANS, _MFCC_STDS = byte_range("mfcc_mean_0", N_MFCC), byte_range("mfcc_std_0", N_MFCC)
_temporal_slots = itemgetter(*(SLOT[name] for name in TEMPORAL_FEATURES))
_spectral_slots = itemgetter(*(SLOT[name] for name in SPECTRAL_SCALARS))

_as_temporal, _as_spectral, _as_comparison = (
    field_encoder(pb.VisibleFeatures, name) for name in ("temporal", "spectral", "comparison")
)
_as_comparison_result = field_encoder(pb.Observation, "comparison_result")
_as_temporal_scalars = doubles_encoder(pb.TemporalFeatures, *_with_z_scores(TEMPORAL_FEATURES))
_as_spectral_scalars = doubles_encoder(pb.SpectralFeatures, *_with_z_scores(SPECTRAL_SCALARS))
_MEANS, _STDS, _NORMALIZED_MEANS, _NORMALIZED_STDS = (
    field_prefixes(pb.SpectralFeatures, name)[8 * N_MFCC] for name in _with_z_scores(("mfcc_means", "mfcc_stds"))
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
    `comparison_result` is the same for an Observation. `z_scores` holds the 48 z-scores as float64.
    """

    __slots__ = ("comparison", "comparison_result", "differential", "raw", "spectral", "temporal", "z_scores")

    def __init__(self, raw: bytes, z_scores: bytes, cosines: list[float], distances: list[float]) -> None:
        values, z_values = array("d", raw), array("d", z_scores)
        self.raw, self.z_scores = values, z_scores
        self.temporal = _as_temporal(_as_temporal_scalars(_temporal_slots(values) + _temporal_slots(z_values)))
        spectral = (
            _MEANS,
            raw[_MFCC_MEANS],
            _STDS,
            raw[_MFCC_STDS],
            _NORMALIZED_MEANS,
            z_scores[_MFCC_MEANS],
            _NORMALIZED_STDS,
            z_scores[_MFCC_STDS],
            _as_spectral_scalars(_spectral_slots(values) + _spectral_slots(z_values)),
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

    def measure(self, clips: Sequence[int], noise: Sequence[Noise]) -> list[Measurement]:
        """Measure each clip. `noise` has an entry for each of them, or is empty."""
        raw = self._condition.rows(clips).astype(np.float64)
        if noise:
            levels = np.array([[level] for _, _, level in noise])
            raw += standard_noise([(seed, step) for seed, step, _ in noise]) * levels * self._std
        z_scores = (raw - self._mean) / self._std
        cosines, distances = compare(z_scores, self._centroids)
        return list(map(Measurement, _rows(raw), _rows(z_scores), cosines.tolist(), distances.tolist()))


def _rows(table: Floats) -> list[bytes]:
    rows: list[bytes] = np.frombuffer(table.tobytes(), _ROW).tolist()
    return rows
