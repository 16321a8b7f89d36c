"""Which signals an analysis reports, and what it concludes from them. Every number was fitted on the train split."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from env_service.classic.evidence import Measurement
from voiceenv.classic.votes import vote_weight
from voiceenv.dataset.statistics import COMPARISON_SIGNAL
from voiceenv.features import LABEL_NAMES, SLOT, SPECTRAL_FEATURES, TEMPORAL_FEATURES
from voiceenv.rpc.joining import doubles_encoder, field_encoder, open_double, pack_double
from voiceenv.v1 import observation_pb2 as pb

SPECTRAL_SIGNALS = 3
_FITTED_FIELDS = ("typical_real", "typical_fake", "threshold", "reliability")

_as_analysis = field_encoder(pb.VisibleFeatures, "analysis")
_as_value = doubles_encoder(pb.Signal, "value")
_as_signal = field_encoder(pb.Analysis, "signals")

Vote = tuple[str, bool]  # A signal's name, and whether it points to fake.


class _Signal(NamedTuple):
    """How one signal votes."""

    name: str
    threshold: float
    fake_above: bool
    encoded: list[bytes]  # For a vote of real and one of fake: an Analysis that holds this signal, up to its value.


class Analyst:
    """Sets evidence against the statistics of each signal in one condition."""

    def __init__(self, fitted: Mapping[str, Mapping[str, Any]]) -> None:
        self._fitted = fitted
        by_reliability = sorted(SPECTRAL_FEATURES, key=lambda name: -fitted[name]["reliability"])
        self._temporal_signals = [self._signal(name) for name in TEMPORAL_FEATURES]
        self._spectral_signals = [self._signal(name) for name in by_reliability[:SPECTRAL_SIGNALS]]
        self._comparison_signal = self._signal(COMPARISON_SIGNAL)
        self._conclusion = cache(self._conclude)  # Seven signals can vote in only a few hundred ways.

    def analyse(
        self, temporal: Measurement | None, spectral: Measurement | None, comparison: Measurement | None
    ) -> tuple[bytes, bytes]:
        """Analyse the evidence that was shown, where a kind that was not requested is None.

        Returns an encoded VisibleFeatures that holds the analysis, and an encoded Observation that holds its summary.
        """
        values: list[tuple[_Signal, float]] = []
        for measurement, signals in ((temporal, self._temporal_signals), (spectral, self._spectral_signals)):
            if measurement:
                for signal in signals:
                    values.append((signal, measurement.raw[SLOT[signal.name]]))
        if comparison:
            values.append((self._comparison_signal, comparison.differential))
        votes: list[Vote] = []
        parts: list[bytes] = []
        for (name, threshold, fake_above, encoded), value in values:
            fake = (value > threshold) == fake_above
            votes.append((name, fake))
            parts += encoded[fake], pack_double(value)
        conclusion, summary = self._conclusion(tuple(votes), bool(temporal) + bool(spectral) + bool(comparison))
        return _as_analysis(conclusion + b"".join(parts)), summary

    def _signal(self, name: str) -> _Signal:
        fitted = self._fitted[name]
        statistics = {field: fitted[field] for field in _FITTED_FIELDS}
        messages = [pb.Signal(name=name, points_to=label, **statistics) for label in LABEL_NAMES]
        encoded = [open_double(_as_signal(message.SerializeToString() + _as_value([0.0]))) for message in messages]
        return _Signal(name, fitted["threshold"], fitted["fake_above"], encoded)

    def _conclude(self, votes: tuple[Vote, ...], sources: int) -> tuple[bytes, bytes]:
        """An encoded Analysis that lacks only its signals, and an encoded Observation that holds its summary."""
        margin = math.fsum(vote_weight(self._fitted[name]["reliability"]) * (1 if fake else -1) for name, fake in votes)
        recommendation = "inconclusive" if abs(margin) < 1e-9 else LABEL_NAMES[margin > 0]
        for_fake = sum(fake for _, fake in votes)
        for_real = len(votes) - for_fake
        if votes:
            finding = "is inconclusive" if recommendation == "inconclusive" else f"leans {recommendation}"
            text = f"signals for real {for_real}, for fake {for_fake}. Weighed by reliability, the evidence {finding}."
        else:
            text = "there is nothing to analyse yet. Request evidence first."
        analysis = pb.Analysis(
            summary=f"Evidence analysis ({sources} sources): {text}",
            evidence_count=sources,
            real_signals=for_real,
            fake_signals=for_fake,
            recommendation=recommendation,
        )
        return analysis.SerializeToString(), pb.Observation(evidence_summary=analysis.summary).SerializeToString()
