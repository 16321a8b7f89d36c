"""Which signals an analysis reports, and what it makes of them. Every number was fitted on the train split."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from voiceenv.dataset.statistics import COMPARISON_SIGNAL
from voiceenv.features import LABEL_NAMES, SPECTRAL_FEATURES, TEMPORAL_FEATURES
from voiceenv.v1 import observation_pb2 as pb

SPECTRAL_SIGNALS = 3
_MOST_RELIABLE = 0.99  # A signal that never failed on train must not outvote any number of others.

Fitted = Mapping[str, Mapping[str, Any]]  # A condition's statistics of each signal.


def chosen_signals(fitted: Fitted) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
    """The signals drawn from temporal evidence, from spectral evidence and from the comparison."""
    spectral = sorted(SPECTRAL_FEATURES, key=lambda name: -fitted[name]["reliability"])
    return TEMPORAL_FEATURES, spectral[:SPECTRAL_SIGNALS], (COMPARISON_SIGNAL,)


def conclude(fitted: Fitted, votes: Mapping[str, str], sources: int) -> pb.Analysis:
    """An analysis but for its list of signals, from the class that each signal points to."""
    real, fake = ([name for name, vote in votes.items() if vote == side] for side in LABEL_NAMES)
    lean = math.fsum(_weight(fitted[name]["reliability"]) * (1 if name in fake else -1) for name in votes)
    recommendation = "inconclusive" if abs(lean) < 1e-9 else LABEL_NAMES[lean > 0]
    if votes:
        finding = "is inconclusive" if recommendation == "inconclusive" else f"leans {recommendation}"
        text = f"signals for real {len(real)}, for fake {len(fake)}. Weighed by reliability, the evidence {finding}."
    else:
        text = "there is nothing to analyse yet. Request evidence first."
    return pb.Analysis(
        summary=f"Evidence analysis ({sources} sources): {text}",
        evidence_count=sources,
        real_signals=len(real),
        fake_signals=len(fake),
        recommendation=recommendation,
    )


def _weight(reliability: float) -> float:
    """Log-odds, the best weights for independent votes."""
    reliability = min(max(reliability, 0.5), _MOST_RELIABLE)
    return math.log(reliability / (1 - reliability))
