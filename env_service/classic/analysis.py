"""Which signals an analysis reports, and what it concludes from them. Every number was fitted on the train split."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

from env_service.classic.evidence import Measurement
from voiceenv.classic.votes import vote_weight
from voiceenv.dataset.statistics import COMPARISON_SIGNAL
from voiceenv.features import LABEL_NAMES, SLOT, SPECTRAL_FEATURES, TEMPORAL_FEATURES
from voiceenv.rpc.joining import doubles_encoder, field_encoder
from voiceenv.v1 import observation_pb2 as pb

SPECTRAL_SIGNALS = 3
_FITTED_FIELDS = ("typical_real", "typical_fake", "threshold", "reliability")

_as_analysis = field_encoder(pb.VisibleFeatures, "analysis")
_as_value = doubles_encoder(pb.Signal, "value")
_as_signal = field_encoder(pb.Analysis, "signals")

Vote = tuple[str, bool]  # A signal's name, and whether it points to fake.


class Analyst:
    """Sets evidence against the statistics of each signal in one condition."""

    def __init__(self, fitted: Mapping[str, Mapping[str, Any]]) -> None:
        self._fitted = fitted
        by_reliability = sorted(SPECTRAL_FEATURES, key=lambda name: -fitted[name]["reliability"])
        self._spectral_signals = by_reliability[:SPECTRAL_SIGNALS]
        self._rules = {name: (signal["threshold"], signal["fake_above"]) for name, signal in fitted.items()}
        self._signal = cache(self._encode_signal)
        self._conclusion = cache(self._conclude)  # Seven signals can vote in only a few hundred ways.

    def analyse(
        self, temporal: Measurement | None, spectral: Measurement | None, comparison: Measurement | None
    ) -> tuple[bytes, bytes]:
        """Analyse the evidence that was shown, where a kind that was not requested is None.

        Returns an encoded VisibleFeatures that holds the analysis, and an encoded Observation that holds its summary.
        """
        values: list[tuple[str, float]] = []
        if temporal:
            values += [(name, temporal.raw[SLOT[name]]) for name in TEMPORAL_FEATURES]
        if spectral:
            values += [(name, spectral.raw[SLOT[name]]) for name in self._spectral_signals]
        if comparison:
            values.append((COMPARISON_SIGNAL, comparison.differential))
        votes, signals = [], []
        for name, value in values:
            threshold, fake_above = self._rules[name]
            vote = name, (value > threshold) == fake_above
            votes.append(vote)
            signals.append(_as_signal(self._signal(vote) + _as_value([value])))
        conclusion, summary = self._conclusion(tuple(votes), bool(temporal) + bool(spectral) + bool(comparison))
        return _as_analysis(conclusion + b"".join(signals)), summary

    def _encode_signal(self, vote: Vote) -> bytes:
        """An encoded Signal that lacks only its value."""
        name, fake = vote
        statistics = {field: self._fitted[name][field] for field in _FITTED_FIELDS}
        return pb.Signal(name=name, points_to=LABEL_NAMES[fake], **statistics).SerializeToString()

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
