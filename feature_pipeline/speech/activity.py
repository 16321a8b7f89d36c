"""Divides a stretch of audio into spans: tones, damage, and pieces of other sound no longer than a segment."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from feature_pipeline.speech.frames import FRAME_RATE, Frames, Mask, runs
from feature_pipeline.speech.tones import find_tones

MIN_FRAMES, MAX_FRAMES = FRAME_RATE, 3 * FRAME_RATE
SOUND = "sound"

_MAX_PAUSE_FRAMES = FRAME_RATE // 2
_CONTEXT_FRAMES = 5 * FRAME_RATE + 1
_SILENT_DBFS = -80
_BELOW_PEAK_DB = 30  # The same range as the trimming of a classic clip.
_ABOVE_FLOOR_DB = 4
_STEADY_RANGE_DB = 10  # Sound this near the local peak is active even if it never rises above the floor.


def find_spans(frames: Frames, damaged: Mask) -> list[tuple[int, int, str]]:
    """(first frame, end frame, kind) in time order, without overlap. What lies between spans is silence."""
    kinds = np.full(len(damaged), "", object)
    for start, end, kind in find_tones(frames):
        if frames.level[start:end].max() > _SILENT_DBFS:
            kinds[start:end] = kind
    kinds[damaged] = "damaged"
    spans = [(start, end, kind) for kind in set(kinds) - {""} for start, end in runs(kinds == kind)]
    for start, end in runs(kinds == ""):
        level = frames.level[start:end]
        for first, last in _utterances(_active(level)):
            spans += [(start + a, start + b, SOUND) for a, b in _pieces(level, first, last)]
    return sorted(spans)


def _active(level: np.ndarray) -> Mask:
    peak = maximum_filter1d(level, _CONTEXT_FRAMES)
    floor = minimum_filter1d(uniform_filter1d(level, 5), _CONTEXT_FRAMES)
    above_noise = np.minimum(floor + _ABOVE_FLOOR_DB, peak - _STEADY_RANGE_DB)
    active: Mask = level > np.maximum(np.maximum(peak - _BELOW_PEAK_DB, above_noise), _SILENT_DBFS)
    return active


def _utterances(active: Mask) -> list[tuple[int, int]]:
    """Runs of activity, joined across short pauses."""
    joined: list[tuple[int, int]] = []
    for start, end in runs(active):
        if joined and start - joined[-1][1] <= _MAX_PAUSE_FRAMES:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _pieces(level: np.ndarray, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cuts an utterance at its quietest moments, so that no piece is too long and none is left too short."""
    while end - start > MAX_FRAMES:
        earliest = start + min(2 * FRAME_RATE, (end - start) // 2 - FRAME_RATE // 4)
        latest = min(start + MAX_FRAMES, end - MIN_FRAMES - FRAME_RATE // 4)
        cut = earliest + int(level[earliest : latest + 1].argmin())
        yield start, cut
        start = cut
    yield start, end
