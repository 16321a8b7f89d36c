"""From one side's readings to probabilities and a finding. docs/detect.md describes the rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feature_pipeline.cases.domain import DomainFit
from feature_pipeline.detection.familiarity import FOR_A_RECORDING, FOR_A_STRETCH, ClassExamples, group_voices
from feature_pipeline.detection.results import NO_SIGN, SYNTHETIC, UNSURE, InvalidOption
from voiceenv.cases.posterior import Posterior
from voiceenv.cases.tasks import MAX_SEGMENTS
from voiceenv.dataset.case_sets.reading import CaseSet

DEFAULT_THRESHOLD = 0.75
_DEFAULT_FALSE_ALARMS = 0.05  # The default threshold rises in a channel where more humans than this would reach it.
# A generator that the set does not know may leave no trace, so at even odds `p_fake` is never below this.
LEAST_P_FAKE = 0.12
_NO_SIGN_BELOW = 1 / 3  # At even odds.
_UNFAMILIAR_BELOW = 1 / 3
_LEAST_OTHER_SEGMENTS = 4  # A stretch stands out from a call only if this many segments lie outside it.
_EVEN_ODDS = np.array([0.5, 0.25, 0.25])


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one side's readings say, before a prior and a threshold are applied."""

    at_even_odds: Any  # The probabilities of all real, all synthetic and partly synthetic.
    in_stretch: Any  # Each segment's probability of being synthetic, if the side is partly synthetic.
    unfamiliar: str = ""  # Why the side is unlike train, if it is.

    @classmethod
    def none(cls, segments: int) -> "Evidence":
        return cls(_EVEN_ODDS, np.full(segments, 1 / max(segments, 1)))

    def explanations(self, prior: float) -> Any:
        weights = self.at_even_odds * [1 - prior, prior, prior]
        return weights / weights.sum()

    def p_fake(self, prior: float = 0.5) -> float:
        return float(self.explanations(prior)[1:].sum())

    def segment_p_fake(self, prior: float) -> Any:
        _, synthetic, partly = self.explanations(prior)
        return synthetic + partly * self.in_stretch

    def finding(self, prior: float, threshold: float) -> str:
        if self.unfamiliar or np.array_equal(self.at_even_odds, _EVEN_ODDS):
            return UNSURE
        if self.p_fake(prior) >= threshold:
            return SYNTHETIC
        return NO_SIGN if self.p_fake() < _NO_SIGN_BELOW and self.p_fake(prior) < 0.5 else UNSURE


class Judge:
    """A case set's posteriors and held-out examples. `tools` are those of its tools that can run on new audio."""

    def __init__(self, case_set: CaseSet, tools: Sequence[str]) -> None:
        self.domain = DomainFit.from_json(case_set.fits["domain"])
        self._posteriors = {name: Posterior.from_json(stored) for name, stored in case_set.fits["posterior"].items()}
        segments, names = list(case_set.segments()), list(case_set.tools)
        voices = [group_voices(segments, label) for label in ("real", "fake")]
        readings = np.where(np.isin(names, tools), case_set.readings(), np.nan)
        self._readings = {channel: readings[:, case_set.channels.index(channel)] for channel in self.domain.classes}
        self._examples = {
            channel: [
                ClassExamples(label, names, np.column_stack([table, novelty[:, label]]), voices[label])
                for label in (0, 1)
            ]
            for channel, table in self._readings.items()
            for novelty in [self.domain.segment_novelty[channel]]
        }
        self._human_calls = [rows[:MAX_SEGMENTS] for rows in voices[0]]
        self._human_scores: dict[str, list[float]] = {}

    def weigh(self, channel: str, readings: Any, novelty: Any) -> Evidence:
        """`readings` is (segments, all of the set's tools) with NaN, and `novelty` is from the domain fit."""
        if not np.isfinite(readings).any():
            return Evidence.none(len(readings))
        belief = self._posteriors[channel].explain(readings)
        probabilities = np.array(belief.probabilities())
        label = int(probabilities[0] <= 0.5)
        if probabilities[2] > 0.5 and (1 - belief.in_stretch).sum() >= _LEAST_OTHER_SEGMENTS:
            weights, caution = belief.in_stretch, FOR_A_STRETCH
        else:
            weights, caution = belief.segment_p_fake() if label else np.ones(len(readings)), FOR_A_RECORDING
        table = np.column_stack([readings, novelty[:, label]])
        likeness = self._examples[channel][label].familiarity(table, weights, caution)
        # The posterior is believed only as far as the recording resembles the set's examples of the likelier class.
        cautious = likeness.trust * probabilities + (1 - likeness.trust) * _EVEN_ODDS
        excess = max(0.0, cautious[0] - (1 - LEAST_P_FAKE))
        cautious += excess * np.array([-1, 0.5, 0.5])
        return Evidence(cautious, belief.in_stretch, likeness.reason if likeness.trust < _UNFAMILIAR_BELOW else "")

    def check_false_alarms(self, rate: float) -> None:
        if not 0 < rate < 1:
            raise InvalidOption(f"the false-alarm rate must lie between 0 and 1, not {rate:g}", field="false_alarms")
        calls = len(self._human_calls)
        if self._alarms_allowed(rate) < 1:
            raise InvalidOption(
                f"a false-alarm rate of {rate:g} needs the held-out calls of at least {np.ceil(1 / rate - 1):,.0f} "
                f"human speakers, and this case set has {calls:,}; the lowest rate that it supports is "
                f"{math.ceil(1e4 / (calls + 1)) / 1e4:g}",
                field="false_alarms",
            )

    def threshold(self, channel: str, prior: float, false_alarms: float | None) -> float:
        """The lowest `p_fake` that a new human call like the set's own reaches with at most this probability."""
        if false_alarms is None:
            if not self._alarms_allowed(_DEFAULT_FALSE_ALARMS):
                return DEFAULT_THRESHOLD
            return max(DEFAULT_THRESHOLD, self.threshold(channel, 0.5, _DEFAULT_FALSE_ALARMS))
        if channel not in self._human_scores:
            readings, novelty = self._readings[channel], self.domain.segment_novelty[channel]
            scores = [self.weigh(channel, readings[rows], novelty[rows]).p_fake() for rows in self._human_calls]
            self._human_scores[channel] = sorted(scores, reverse=True)
        score = self._human_scores[channel][self._alarms_allowed(false_alarms) - 1]
        score += (1 - score) * 1e-6  # A tie with that call is no alarm.
        return score * prior / (score * prior + (1 - score) * (1 - prior))

    def _alarms_allowed(self, rate: float) -> int:
        """A new call exceeds the k-th highest of n exchangeable ones with a probability of k / (n + 1)."""
        return min(len(self._human_calls), math.floor(rate * (len(self._human_calls) + 1) + 1e-9))
