"""Takes readings of clips: everything that any request could show, already encoded."""

import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from env_service.classic.analysis import chosen_signals, conclude
from env_service.classic.noise import standard_noise
from env_service.classic.stencil import Stencil, number, word
from voiceenv.dataset.reading import Condition
from voiceenv.dataset.statistics import COMPARISON_SIGNAL, compare
from voiceenv.features import FAKE, HIDDEN, LABEL_NAMES, N_FEATURES, N_MFCC, REAL, SLOT, SPECTRAL_SCALARS
from voiceenv.features import TEMPORAL_FEATURES as TEMPORAL_NAMES
from voiceenv.rpc.wire import VARINT, tag
from voiceenv.v1 import observation_pb2 as pb


class Reading(NamedTuple):
    """One look at a clip, in pieces to join."""

    # Fields of VisibleFeatures.
    temporal: bytes
    spectral: bytes
    comparison: bytes
    # Fields of Observation. The temporal slots of `features` lie between two runs of spectral ones.
    comparison_result: bytes
    low_slots: bytes
    temporal_slots: bytes
    high_slots: bytes
    # Fields of Analysis.
    temporal_signals: bytes
    spectral_signals: bytes
    comparison_signals: bytes
    # "real" or "fake" for each of those signals.
    temporal_votes: bytes
    spectral_votes: bytes
    comparison_votes: bytes


_as_reading: Callable[[tuple[bytes, ...]], Reading] = partial(tuple.__new__, Reading)  # `_make`, at half the cost.


def _slots(z_scores: Sequence[float]) -> tuple[bytes, bytes, bytes]:
    field = pb.Observation(features=z_scores).SerializeToString()
    start = len(field) - struct.calcsize("d") * (N_FEATURES - SLOT[TEMPORAL_NAMES[0]])
    end = start + struct.calcsize("d") * len(TEMPORAL_NAMES)
    return field[:start], field[start:end], field[end:]


UNREAD = Reading._make((b"",) * 4 + _slots([HIDDEN] * N_FEATURES) + (b"",) * 6)

# The columns that fill a stencil: raw values, z-scores, then the comparison.
_Z = N_FEATURES
_COMPARISON_FIELDS = (
    "cosine_similarity_to_real",
    "cosine_similarity_to_fake",
    "euclidean_distance_to_real",
    "euclidean_distance_to_fake",
    COMPARISON_SIGNAL,
)
_COLUMN = SLOT | {name: 2 * N_FEATURES + place for place, name in enumerate(_COMPARISON_FIELDS)}
_WORDS = np.array(LABEL_NAMES, "S4").view("<u4")
_ANALYSIS = tag(pb.VisibleFeatures, "analysis")


class Instruments:
    """Measures the clips of one condition of one dataset version."""

    def __init__(self, condition: Condition) -> None:
        statistics = condition.statistics
        self._condition = condition
        self._mean, self._std = (np.array(statistics[name][:N_FEATURES]) for name in ("mean", "std"))
        self._centroids = np.array([statistics["centroids"][name][:N_FEATURES] for name in LABEL_NAMES])
        self._fitted = fitted = statistics["signals"]
        self._groups = chosen_signals(fitted)
        self._signals = [name for group in self._groups for name in group]
        self._signal_columns = np.array([_COLUMN[name] for name in self._signals])
        self._thresholds = np.array([fitted[name]["threshold"] for name in self._signals])
        self._fake_above = np.array([fitted[name]["fake_above"] for name in self._signals])
        self._stencil = Stencil(self._marked_reading())
        self._conclusion = cache(self._conclude)  # Seven signals vote in a few hundred ways at most.

    def read(self, clips: Sequence[int], noise: Sequence[tuple[int, int, float]] = ()) -> list[Reading]:
        """A reading of each clip. `noise` has a seed, a step and a level for each, or is empty."""
        raw = self._condition.rows(clips).astype(np.float64)
        if noise:
            levels = np.array([level for _, _, level in noise])[:, None]
            raw += standard_noise([(seed, step) for seed, step, _ in noise]) * levels * self._std
        z = (raw - self._mean) / self._std
        cosines, distances = compare(z, self._centroids)
        differential = (cosines[:, REAL] - cosines[:, FAKE])[:, None]
        numbers = np.concatenate([raw, z, cosines, distances, differential], axis=1)
        says_fake = np.empty((len(raw), len(self._signals) + 1), np.intp)
        says_fake[:, :-1] = (numbers.take(self._signal_columns, axis=1) > self._thresholds) == self._fake_above
        says_fake[:, -1] = distances[:, FAKE] < distances[:, REAL]
        return list(map(_as_reading, self._stencil.fill(numbers, _WORDS.take(says_fake))))

    def analyse(self, temporal: Reading, spectral: Reading, comparison: Reading) -> tuple[bytes, bytes]:
        """The analysis of what these readings showed: its field of VisibleFeatures, and its summary's field."""
        start, summary = self._conclusion(temporal.temporal_votes, spectral.spectral_votes, comparison.comparison_votes)
        fields = b"".join((start, temporal.temporal_signals, spectral.spectral_signals, comparison.comparison_signals))
        return _ANALYSIS + VARINT[len(fields)] + fields, summary

    def _conclude(self, *votes_of_groups: bytes) -> tuple[bytes, bytes]:
        votes = {
            name: words[4 * place : 4 * place + 4].decode()
            for group, words in zip(self._groups, votes_of_groups, strict=True)
            for place, name in enumerate(group if words else ())
        }
        analysis = conclude(self._fitted, votes, sources=sum(map(bool, votes_of_groups)))
        return analysis.SerializeToString(), pb.Observation(evidence_summary=analysis.summary).SerializeToString()

    def _marked_reading(self) -> Reading:
        def twins(names: Sequence[str]) -> dict[str, Any]:
            return {name + end: number(SLOT[name] + at) for name in names for end, at in (("", 0), ("_normalized", _Z))}

        def signal(name: str) -> pb.Signal:
            fitted = {
                key: self._fitted[name][key] for key in ("typical_real", "typical_fake", "threshold", "reliability")
            }
            return pb.Signal(name=name, value=number(_COLUMN[name]), points_to=vote(name), **fitted)

        def vote(name: str) -> str:
            return word(self._signals.index(name))

        spectral = twins(SPECTRAL_SCALARS)
        for field, first in (("mfcc_means", SLOT["mfcc_mean_0"]), ("mfcc_stds", SLOT["mfcc_std_0"])):
            spectral[field] = [number(first + i) for i in range(N_MFCC)]
            spectral[field + "_normalized"] = [number(_Z + first + i) for i in range(N_MFCC)]
        comparison: dict[str, Any] = {name: number(_COLUMN[name]) for name in _COMPARISON_FIELDS}
        comparison["closer_to"] = word(len(self._signals))
        return Reading._make(
            (
                pb.VisibleFeatures(temporal=twins(TEMPORAL_NAMES)).SerializeToString(),
                pb.VisibleFeatures(spectral=spectral).SerializeToString(),
                pb.VisibleFeatures(comparison=comparison).SerializeToString(),
                pb.Observation(comparison_result=comparison).SerializeToString(),
                *_slots([number(_Z + slot) for slot in range(N_FEATURES)]),
                *(pb.Analysis(signals=map(signal, group)).SerializeToString() for group in self._groups),
                *("".join(map(vote, group)).encode() for group in self._groups),
            )
        )
