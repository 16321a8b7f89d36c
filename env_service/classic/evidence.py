"""Measures clips, and turns the measurements into the messages that the three requests show."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from env_service.classic.noise import standard_noise
from voiceenv.dataset.reading import Condition
from voiceenv.dataset.statistics import Floats, compare
from voiceenv.features import FAKE, LABEL_NAMES, N_FEATURES, N_MFCC, REAL, SLOT, SPECTRAL_SCALARS, TEMPORAL_FEATURES
from voiceenv.v1 import observation_pb2 as pb

_MFCC_MEANS = slice(SLOT["mfcc_mean_0"], SLOT["mfcc_mean_0"] + N_MFCC)
_MFCC_STDS = slice(SLOT["mfcc_std_0"], SLOT["mfcc_std_0"] + N_MFCC)
# The field for each scalar's raw value, the field for its z-score, and its slot.
_TEMPORAL_FIELDS, _SPECTRAL_FIELDS = (
    [(name, f"{name}_normalized", SLOT[name]) for name in names] for names in (TEMPORAL_FEATURES, SPECTRAL_SCALARS)
)


class Noise(NamedTuple):
    """The run-time noise on one request of the streaming task. `level` is in standard deviations."""

    seed: int
    step: int
    level: float


class Measurement:
    """The 48 features of one clip, with any noise. Each message is built when it is first needed, and then kept."""

    __slots__ = ("_centroids", "_comparison", "_spectral", "_temporal", "_z_row", "raw", "z_scores")

    def __init__(self, raw: Sequence[float], z_row: Floats, centroids: Floats) -> None:
        self.raw, self.z_scores = raw, z_row[0].tolist()
        self._z_row, self._centroids = z_row, centroids
        self._temporal: pb.TemporalFeatures | None = None
        self._spectral: pb.SpectralFeatures | None = None
        self._comparison: pb.Comparison | None = None

    def temporal(self) -> pb.TemporalFeatures:
        if self._temporal is None:
            self._temporal = pb.TemporalFeatures(**self._scalars(_TEMPORAL_FIELDS))
        return self._temporal

    def spectral(self) -> pb.SpectralFeatures:
        if self._spectral is None:
            self._spectral = pb.SpectralFeatures(
                mfcc_means=self.raw[_MFCC_MEANS],
                mfcc_stds=self.raw[_MFCC_STDS],
                mfcc_means_normalized=self.z_scores[_MFCC_MEANS],
                mfcc_stds_normalized=self.z_scores[_MFCC_STDS],
                **self._scalars(_SPECTRAL_FIELDS),
            )
        return self._spectral

    def comparison(self) -> pb.Comparison:
        if self._comparison is None:
            (cosines,), (distances,) = (table.tolist() for table in compare(self._z_row, self._centroids))
            self._comparison = pb.Comparison(
                cosine_similarity_to_real=cosines[REAL],
                cosine_similarity_to_fake=cosines[FAKE],
                euclidean_distance_to_real=distances[REAL],
                euclidean_distance_to_fake=distances[FAKE],
                similarity_differential=cosines[REAL] - cosines[FAKE],
                closer_to=LABEL_NAMES[distances[FAKE] < distances[REAL]],
            )
        return self._comparison

    def _scalars(self, fields: Sequence[tuple[str, str, int]]) -> dict[str, Any]:
        values = {}
        for raw_field, z_field, slot in fields:
            values[raw_field], values[z_field] = self.raw[slot], self.z_scores[slot]
        return values


class ConditionTable:
    """The features of one condition of one dataset version, with the statistics that were fitted on its train split."""

    def __init__(self, condition: Condition) -> None:
        statistics = condition.statistics
        self._condition = condition
        self._mean, self._std = (np.array([statistics[name][:N_FEATURES]]) for name in ("mean", "std"))
        self._centroids = np.array([statistics["centroids"][name][:N_FEATURES] for name in LABEL_NAMES])

    def measure(self, clip: int, noise: Noise | None) -> Measurement:
        raw = self._condition.rows([clip]).astype(np.float64)
        if noise:
            raw += standard_noise([(noise.seed, noise.step)]) * noise.level * self._std
        return Measurement(raw[0].tolist(), (raw - self._mean) / self._std, self._centroids)
