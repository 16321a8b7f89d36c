"""Segments: 1 to 3 seconds of speech at the standard level, found in a stream of any length in constant memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from feature_pipeline.audio.decoding import Samples
from feature_pipeline.audio.degradations import degrade
from feature_pipeline.audio.preparation import level
from feature_pipeline.recording import Excerpt, UnusableAudio
from feature_pipeline.speech.activity import MIN_FRAMES, SOUND, find_spans
from feature_pipeline.speech.frames import FRAME_RATE, HOP, Frames, analyze
from feature_pipeline.speech.left_out import LeftOut, joined
from feature_pipeline.speech.sounds import SPEECH, describe
from feature_pipeline.speech.stream import read_blocks, to_mono

__all__ = [
    "VERSION",
    "LeftOut",
    "Segment",
    "find_segments",
    "in_channel",
    "label_spans",
    "read_segments",
    "spread_segments",
]

VERSION = 1  # Raise it when any recording would be cut differently, and raise CLIP_FEATURES's version too.

# The stream is analysed in overlapping windows. What lies in a window's last seconds waits for the next window.
_WINDOW_FRAMES, _LOOKAHEAD_FRAMES = 40 * FRAME_RATE, 5 * FRAME_RATE
_TOUCHING_FRAMES = 5
_ROOM_NOISE_DBFS = -50  # Noise below this level is reported as silence.
_WHOLE = Excerpt()

Span = tuple[int, int, str]


@dataclass(frozen=True, eq=False)
class Segment:
    """Times are seconds in the file. `samples` are float32 at 16 kHz and the standard level."""

    start: float
    end: float
    samples: Samples


def read_segments(audio: str | bytes, suffix: str, excerpt: Excerpt = _WHOLE) -> Iterator[Segment | LeftOut]:
    """The segments of a path or a file's bytes, and what lies between them."""
    return find_segments(map(to_mono, read_blocks(audio, suffix, excerpt)), excerpt.start)


def spread_segments(audio: str | bytes, suffix: str, excerpt: Excerpt = _WHOLE, most: int = 8) -> list[Segment]:
    """At most `most` segments, evenly spread over the recording. A recording without one is an error."""
    kept: list[Segment] = []
    seconds, count, stride = Counter[str](), 0, 1
    for found in read_segments(audio, suffix, excerpt):
        if isinstance(found, LeftOut):
            seconds[found.kind] += round(1000 * (found.end - found.start))
            continue
        if count % stride == 0:
            kept.append(found)
        count += 1
        if len(kept) == 8 * most:  # Thinning as the stream goes keeps the memory constant.
            kept, stride = kept[::2], stride * 2
    if not kept:
        parts = ", ".join(f"{time / 1000:.1f} s of {kind.replace('_', ' ')}" for kind, time in seconds.most_common())
        raise UnusableAudio("no speech", f"it has no speech that lasts a second ({parts or 'it is too short'})")
    if len(kept) <= most:
        return kept
    return [kept[(2 * place + 1) * len(kept) // (2 * most)] for place in range(most)]


def in_channel(samples: Samples, channel: str, segment_id: str) -> Samples:
    """A segment as it is heard through a channel. The result is at the standard level, as every segment is."""
    return samples if channel == "clean" else level(degrade(samples, channel, segment_id))


def find_segments(blocks: Iterable[Samples], origin: float = 0.0) -> Iterator[Segment | LeftOut]:
    """Covers a stream of mono 16 kHz samples with segments and left-out spans, in time order. NaN marks damage."""
    waiting: list[LeftOut] = []
    for (first, last, kind), samples in label_spans(blocks):
        start, end = (round(origin + frame / FRAME_RATE, 3) for frame in (first, last))
        if kind == SPEECH:
            yield from joined(waiting)
            waiting = []
            yield Segment(start, end, level(samples))
        else:
            waiting.append(LeftOut(start, end, kind))
    yield from joined(waiting)


def label_spans(blocks: Iterable[Samples]) -> Iterator[tuple[Span, Samples]]:
    """Each span of the stream, in frames from its start, with its samples."""
    held, offset = np.empty(0, np.float32), 0

    def take(frames: int, settled: int) -> Iterator[tuple[Span, Samples]]:
        nonlocal held, offset
        end = 0
        for start, end, kind in _label_window(held[: frames * HOP], settled):
            yield (offset + start, offset + end, kind), held[start * HOP : end * HOP]
        held, offset = held[end * HOP :], offset + end

    for block in blocks:
        held = np.concatenate([held, block], dtype=np.float32)
        while len(held) >= _WINDOW_FRAMES * HOP:
            yield from take(_WINDOW_FRAMES, _WINDOW_FRAMES - _LOOKAHEAD_FRAMES)
    if len(held) >= HOP:
        yield from take(len(held) // HOP, len(held) // HOP)


def _label_window(samples: Samples, settled: int) -> Iterator[Span]:
    """Spans without gaps, from frame 0 up to about frame `settled`."""
    finite = np.isfinite(samples)
    frames = analyze(np.where(finite, samples, np.float32(0)))
    spans = find_spans(frames, finite.reshape(-1, HOP).sum(axis=1) < HOP)
    done = 0
    for (start, end, found), kind in zip(spans, _kinds(frames, spans), strict=True):
        if start >= settled:
            break
        if start > done:
            yield done, start, "silence"
        done = end if found == SOUND else min(end, settled + FRAME_RATE)
        # A frame's window reaches into its neighbours, so a span can be loud with no sample of its own.
        yield start, done, kind if kind == "damaged" or samples[start * HOP : done * HOP].any() else "silence"
    if done < settled:
        yield done, settled, "silence"


def _kinds(frames: Frames, spans: list[Span]) -> Iterator[str]:
    sounds = [describe(frames[start:end]) if kind == SOUND else None for start, end, kind in spans]
    kinds = [sound.kind() if sound else kind for sound, (_, _, kind) in zip(sounds, spans, strict=True)]
    for index in (*range(len(spans)), *reversed(range(len(spans)))):  # Music spreads both ways over doubtful pieces.
        if sound := sounds[index]:
            start, end, _ = spans[index]
            before = index > 0 and kinds[index - 1] == "music" and start - spans[index - 1][1] < _TOUCHING_FRAMES
            after = kinds[index + 1 : index + 2] == ["music"] and spans[index + 1][0] - end < _TOUCHING_FRAMES
            kinds[index] = sound.kind(music_neighbours=before + after)
    for (start, end, _), kind in zip(spans, kinds, strict=True):
        if kind == SPEECH and end - start < MIN_FRAMES:
            kind = "short_speech"
        if kind == "noise" and frames.level[start:end].max() < _ROOM_NOISE_DBFS:
            kind = "silence"
        yield kind
