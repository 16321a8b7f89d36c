"""Finds a telephone's tones: one to three pure frequencies that hold stiller than any voice."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.ndimage import binary_dilation

from feature_pipeline.speech.frames import BIN_HERTZ, END_BIN, FRAME_RATE, TINY, Frames, decibels, runs

KEY_ROWS = np.array([697, 770, 852, 941])  # Hz, from ITU-T Q.23.
KEY_COLUMNS = np.array([1209, 1336, 1477, 1633])
_KEY_TOLERANCE = 0.018
_KEY_TWIST_DB = 10  # The largest difference in level between a key's two frequencies.
_KEY_PURITY = 0.93

_RING_PURITY = 0.85  # The share of the power in the three strongest peaks. A noisy line takes the rest.
_RING_FRAMES = round(0.16 * FRAME_RATE)
_RING_DRIFT_HERTZ, _RING_DRIFT_DB = 1.5, 1.5
_LOWEST_RING_HERTZ = 330
_MIN_TUNE_STEPS = 3  # The tone for an unobtainable number has three notes, so two steps.
_PEAK_BINS = np.arange(-2, 3)  # The main lobe of a Hann window.
_EDGE_FRAMES = 2  # A frame that only partly overlaps a tone does not look pure.


def find_tones(frames: Frames) -> Iterator[tuple[int, int, str]]:
    """(first frame, end frame, kind). Dial and busy tones and beeps are ring tones. A tune of pure notes is music."""
    hertz, share = _strongest_peaks(frames)
    # The mean frequency is steady even where two close frequencies beat, or take turns as the strongest.
    weights = np.where(share > 0.05, share, 0)
    centre = (hertz * weights).sum(axis=1) / (weights.sum(axis=1) + TINY)
    ringing = _ring_frames(frames, centre, share)
    for start, end in runs(binary_dilation(ringing, iterations=_EDGE_FRAMES)):
        notes = np.sort(centre[start:end][ringing[start:end]])
        yield start, end, "music" if np.sum(notes[1:] > 1.04 * notes[:-1]) >= _MIN_TUNE_STEPS else "ring_tone"
    for start, end in runs(binary_dilation(_key_frames(hertz, share), iterations=_EDGE_FRAMES + 1)):
        yield start, end, "key_tone"


def _strongest_peaks(frames: Frames) -> tuple[Any, Any]:
    """The frequency of each frame's three strongest peaks, and their shares of its power. Both are (frames, 3)."""
    rest = np.pad(frames.power / (frames.power.sum(axis=1, keepdims=True) + TINY), ((0, 0), (0, 2)))
    rows = np.arange(len(rest))[:, None]
    hertz, share = [], []
    for _ in range(3):
        bins = rest[:, :END_BIN].argmax(axis=1)[:, None] + _PEAK_BINS
        lobe = rest[rows, bins]
        share.append(lobe.sum(axis=1))
        hertz.append((lobe * bins).sum(axis=1) / (share[-1] + TINY) * BIN_HERTZ)
        rest[rows, bins] = 0
    return np.stack(hertz, axis=1), np.stack(share, axis=1)


def _key_frames(hertz: Any, share: Any) -> Any:
    low, high = np.sort(hertz[:, :2], axis=1).T
    on_row = np.abs(low[:, None] / KEY_ROWS - 1).min(axis=1) < _KEY_TOLERANCE
    on_column = np.abs(high[:, None] / KEY_COLUMNS - 1).min(axis=1) < _KEY_TOLERANCE
    balanced = np.abs(decibels(share[:, 0]) - decibels(share[:, 1])) < _KEY_TWIST_DB
    keyed = on_row & on_column & balanced & (share[:, :2].sum(axis=1) > _KEY_PURITY)
    # A vowel's harmonics can cross a key's frequencies, but they do not stay there for two frames.
    held = keyed[1:] & keyed[:-1] & (np.abs(np.diff(low)) < 2) & (np.abs(np.diff(high)) < 2)
    return np.append(held, False) | np.append(False, held)


def _ring_frames(frames: Frames, centre: Any, share: Any) -> Any:
    ringing = np.zeros(len(centre), bool)
    if len(centre) < _RING_FRAMES:
        return ringing
    pure = (share.sum(axis=1) > _RING_PURITY) & (centre > _LOWEST_RING_HERTZ)
    pure_runs, centres, levels = (
        np.lib.stride_tricks.sliding_window_view(values, _RING_FRAMES) for values in (pure, centre, frames.level)
    )
    steady = (centres.std(axis=1) < _RING_DRIFT_HERTZ) & (np.ptp(levels, axis=1) < _RING_DRIFT_DB)
    for start in np.flatnonzero(pure_runs.all(axis=1) & steady):
        ringing[start : start + _RING_FRAMES] = True
    return ringing
