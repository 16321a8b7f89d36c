"""Tells speech from music and noise, in a piece of sound up to three seconds long.

An instrument holds its partials at exact frequencies, and a voice does not. A monotone synthetic voice does, but it
keeps one pitch and still rises and falls in syllables. Noise has no pitch, or no syllables.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from feature_pipeline.speech.frames import FIRST_BIN, TINY, WINDOW, Frames, decibels

SPEECH = "speech"

_BAND_EDGES = (16, 32, 56, 96, 160)  # In bins: 250, 500, 875, 1,500 and 2,500 Hz.
_PITCH_LAGS = slice(32, 256)  # In samples: 500 Hz down to 62 Hz.
_STILL_FRAMES, _STILL_BINS = 3, 0.05  # A partial is still if it moves less than 0.8 Hz in 60 ms.
_NEIGHBOUR_FACTORS = (1.0, 0.6, 0.35)
_MIN_FRAMES = 8
_MIN_VOICING = 0.42
_MIN_MODULATION_DB = 1.5


@dataclass(frozen=True)
class Sound:
    """The measurements that the rule uses."""

    modulation: float  # How much the level of each band varies at the rate of syllables, in dB.
    stillness: float  # The share of the spectral peaks' amplitude that lies in still partials.
    voicing: float  # The normalized autocorrelation at the pitch period, in the most periodic frames.
    monotony: float  # The share of the voiced frames that have the median pitch.

    def kind(self, music_neighbours: int = 0) -> str:
        """One of "speech", "music" and "noise". Beside music, less evidence is needed to call a piece music."""
        still_enough = min(0.22, max(0.1, 0.036 * self.modulation)) * _NEIGHBOUR_FACTORS[music_neighbours]
        monotone_voice = self.monotony > 0.85 and self.modulation > 3.3 and self.stillness < 0.45
        if self.stillness > still_enough and not monotone_voice:
            return "music"
        if self.voicing < _MIN_VOICING:
            return "noise"
        if self.modulation < _MIN_MODULATION_DB:
            return "music" if music_neighbours else "noise"
        return SPEECH


def describe(frames: Frames) -> Sound:
    if len(frames.level) < _MIN_FRAMES:
        return Sound(0, 0, 0, 0)
    return Sound(_modulation(frames.power), _stillness(frames.power[:, FIRST_BIN:]), *_pitch(frames))


def _modulation(power: Any) -> float:
    bands = decibels(np.add.reduceat(power, _BAND_EDGES, axis=1) + power.sum(axis=1).max() * 1e-4)
    return float((uniform_filter1d(bands, 3, axis=0) - uniform_filter1d(bands, 21, axis=0)).std(axis=0).mean())


def _stillness(power: Any) -> float:
    centre = power[:, 1:-1]
    peaks = (centre > power[:, :-2]) & (centre >= power[:, 2:]) & (centre > power.max(axis=1, keepdims=True) * 1e-3)
    level = decibels(power + power.max() * 1e-5)
    below, at, above = level[:, :-2], level[:, 1:-1], level[:, 2:]
    offset = 0.5 * (below - above) / np.minimum(below - 2 * at + above, -1e-6)  # Parabolic interpolation, in bins.
    amplitude = (np.sqrt(centre) * peaks)[_STILL_FRAMES:]
    still = peaks[:-_STILL_FRAMES] & (np.abs(offset[_STILL_FRAMES:] - offset[:-_STILL_FRAMES]) < _STILL_BINS)
    return float(amplitude[still].sum() / (amplitude.sum() + TINY))


def _pitch(frames: Frames) -> tuple[float, float]:
    """Voicing and monotony, from the autocorrelation of the loud frames after their formants are flattened."""
    magnitude = np.sqrt(frames.power[frames.level > frames.level.max() - 20])
    flattened = magnitude / (np.abs(uniform_filter1d(magnitude, 25, axis=1)) + TINY) ** 0.7
    correlation = scipy.fft.irfft(flattened**2, WINDOW)
    candidates = correlation[:, _PITCH_LAGS] / (correlation[:, :1] + TINY)
    strength = candidates.max(axis=1)
    periods = candidates.argmax(axis=1)[strength > 0.5] + _PITCH_LAGS.start
    monotony = np.mean(np.abs(periods / np.median(periods) - 1) < 0.025) if len(periods) else 0
    return float(np.sort(strength)[-_MIN_FRAMES:].mean()), float(monotony)
