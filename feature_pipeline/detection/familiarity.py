"""How much a recording resembles the case set's own examples of a class.

The posterior says which class is likelier, even of a recording that is like neither. This module measures the
resemblance as a conformal p-value: the share of the set's held-out calls of that class that are at least as unusual.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voiceenv.cases.tasks import MAX_SEGMENTS
from voiceenv.speakers import speaker_key

_FULL_TRUST_IN_SPECTRUM = 0.02  # Speakers and rooms differ widely, so only an extreme spectrum lowers the trust.
_TRUST_IN_STRONG_READINGS = 0.85
_SOMEWHAT_NEW = np.log(4)  # Novelty is the log of a squared distance, so this is twice as far.
_LEAST_DEVIATION = 0.1  # The step of a reading.


@dataclass(frozen=True)
class Caution:
    """How much resemblance it takes to be trusted."""

    full_trust: float  # Trust is whole from this p-value up, and falls in proportion below it.
    strong_ranks: tuple[float, float]  # Between these ranks among the set's fakes, readings come to count as strong.


FOR_A_RECORDING = Caution(0.3, (0.75, 0.9))
# The rest of the call shows what the tools read on a human in these conditions, so a stretch needs less.
FOR_A_STRETCH = Caution(0.15, (0.25, 0.5))


@dataclass(frozen=True)
class Familiarity:
    """`trust` runs from 0 to 1. `reason` says what is most unusual, and is worth showing when trust is low."""

    trust: float
    reason: str


def group_voices(segments: Sequence[Mapping[str, Any]], label: str) -> list[list[int]]:
    """The rows of each voice of one class, outside the test split. With no speaker, a voice is one recording."""
    voices = defaultdict(list)
    for row, segment in enumerate(segments):
        if segment["label"] == label and segment["split"] in ("train", "validation"):
            speaker = speaker_key(segment["speaker"]) or ("", segment["recording"])
            voices[speaker, segment["generator"] if label == "fake" else ""].append(row)
    return list(voices.values())


class ClassExamples:
    """The held-out calls of one class in one channel.

    A table has a row for each segment: each tool's reading, the novelty of the band edge, and that of the spectrum.
    """

    def __init__(self, label: int, tools: Sequence[str], table: Any, voices: list[list[int]]) -> None:
        self._label, self._tools, self._table, self._voices = label, tools, table, voices
        self._calls: dict[int, Any] = {}
        # A reading is unusual when it leans towards the other class, and audio when it is novel.
        self._directions = np.append(np.full(len(tools), -1.0 if label else 1.0), [1.0, 1.0])

    def familiarity(self, table: Any, weights: Any, caution: Caution) -> Familiarity:
        """Of the weighted mean of a recording's rows, among calls of the same length."""
        length = round(float(weights.sum() ** 2 / np.square(weights).sum()))
        calls, recording = self._calls_of(min(max(length, 1), MAX_SEGMENTS)), _mean(table, weights)
        centre = _mean(calls, np.ones(len(calls)))
        spread = np.maximum(np.sqrt(_mean((calls - centre) ** 2, np.ones(len(calls)))), _LEAST_DEVIATION)
        measured = np.isfinite(recording)
        usual, own = (
            np.nan_to_num((rows - centre) / spread * self._directions) * measured for rows in (calls, recording)
        )
        overall = np.mean(_strangeness(usual) >= _strangeness(own)) / caution.full_trust
        spectral = np.mean(usual[:, -1] >= own[-1]) / _FULL_TRUST_IN_SPECTRUM
        unusual = len(own) - 1 if spectral <= overall else int(own[:-1].argmax())
        trust = min(1.0, overall, spectral)
        if self._label == 1:
            trust = max(trust, _trust_in_strong_readings(calls, recording, caution.strong_ranks))
        return Familiarity(float(trust), self._reason(unusual))

    def _calls_of(self, length: int) -> Any:
        """The mean row of each run of `length` segments of a voice. A voice with fewer is one call."""
        if length not in self._calls:
            runs = [
                rows[start : start + length]
                for rows in self._voices
                for start in range(0, max(1, len(rows) - length + 1), length)
            ]
            self._calls[length] = np.array([_mean(self._table[run], np.ones(len(run))) for run in runs])
        return self._calls[length]

    def _reason(self, column: int) -> str:
        examples = "synthetic" if self._label else "human"
        if column == len(self._tools):
            return f"its band edge, which filters and resamplers shape, is unlike the {examples} speech in train"
        if column > len(self._tools):
            return f"its bandwidth, noise or codec is unlike that of the {examples} speech in train"
        return f"the tool {self._tools[column]} reads it unlike the {examples} speech in train"


def _trust_in_strong_readings(calls: Any, recording: Any, strong_ranks: tuple[float, float]) -> float:
    """New recording conditions move a human's readings, but seldom as far as those of the set's clearest fakes.

    So such readings are trusted in part even where the acoustics are somewhat new, as those of a synthesizer's raw
    output are to a set whose fakes were given a room and a microphone.
    """
    if recording[-1] > np.nanquantile(calls[:, -1], 0.99) + _SOMEWHAT_NEW:
        return 0.0
    totals = np.nansum(calls[:, :-2] * np.isfinite(recording[:-2]), axis=1)
    rank = np.mean(totals < np.nansum(recording[:-2]))
    return float(np.interp(rank, strong_ranks, (0, _TRUST_IN_STRONG_READINGS)))


def _strangeness(scores: Any) -> Any:
    """Sums the readings' and the band edge's standard scores. A very usual value cannot make up for an unusual one."""
    return np.square(np.maximum(scores[..., :-1] + 1, 0)).sum(axis=-1)


def _mean(table: Any, weights: Any) -> Any:
    """The weighted mean of each column's finite values, or NaN where it has none."""
    known = np.isfinite(table) * weights[:, None]
    totals = known.sum(axis=0)
    return np.divide((np.nan_to_num(table) * known).sum(axis=0), totals, out=totals * np.nan, where=totals > 0)
