"""Any container and codec that FFmpeg reads, to 16 kHz samples. Only the part that is asked for is decoded."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from feature_pipeline.recording import SAMPLE_RATE, Excerpt, UnusableAudio

Samples = NDArray[np.float32]

MIN_RATE, MAX_RATE = 6_000, 768_000
# Telephone systems write these with no header, so only the extension says what they are.
HEADERLESS = {
    ".gsm": ("gsm", 8000),
    ".g722": ("g722", None),
    ".ul": ("mulaw", 8000),
    ".ulaw": ("mulaw", 8000),
    ".al": ("alaw", 8000),
    ".alaw": ("alaw", 8000),
}
# These containers drop a damaged part without an error. A jump of more seconds than this shows it.
_MAX_GAP = {"flac": 0.001, "ogg": 0.25}
# Before version 19, av refused a file whose tags are not UTF-8 unless told otherwise. Since then it has no such option.
IGNORE_BAD_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_SEEK_MARGIN = 2.0  # Seconds decoded before `start`, for a codec to settle.
_MAX_LOST_SECONDS = 600  # A longer jump after damage is taken for a corrupt timestamp.


@dataclass(frozen=True)
class Decoded:
    samples: Samples  # (samples, channels) at 16 kHz
    complete: bool  # False if the excerpt goes on.
    damage: list[int]  # Where packets that would not decode are missing from `samples`.
    duration: float  # Of the whole excerpt in seconds, as far as it is known.
    sample_rate: int
    codec: str


def decode(file: BinaryIO, suffix: str, excerpt: Excerpt, seconds: float) -> Decoded:
    """At most `seconds` of the excerpt. The format is told by content, whatever the extension says."""
    with _open(file, suffix) as (container, stream):
        return _read(container, stream, excerpt, seconds)


def decode_stream(file: BinaryIO, suffix: str, excerpt: Excerpt) -> Iterator[Samples]:
    """The whole excerpt as short blocks of (samples, channels) at 16 kHz, in constant memory.

    Audio that is lost to damage is replaced by NaN, so that what follows keeps its time.
    The number of channels may change between blocks. After such a change, a side that is missing is read as the last.
    """
    with _open(file, suffix) as (container, stream):
        blocks = _blocks(container, stream, excerpt.start, excerpt.end or 1e9, fill_gaps=True)
        runs = itertools.groupby(blocks, lambda block: (block[0], block[1].shape[1]))
        for number, ((rate, width), run) in enumerate(runs):
            _check_format(rate, width, excerpt.channel if number == 0 else None)
            side = None if excerpt.channel is None else min(excerpt.channel, width - 1)
            picked, width = (slice(None), width) if side is None else (slice(side, side + 1), 1)
            resampler = soxr.ResampleStream(rate, SAMPLE_RATE, width) if rate != SAMPLE_RATE else None
            for _, block, _ in run:
                block = np.ascontiguousarray(block[:, picked])
                yield resampler.resample_chunk(block) if resampler else block
            if resampler:
                yield resampler.resample_chunk(np.empty((0, width), np.float32), last=True)


@contextmanager
def _open(file: BinaryIO, suffix: str) -> Iterator[tuple[Any, Any]]:
    """The container and its first audio stream. FFmpeg's errors inside the block become UnusableAudio."""
    file.seek(0)
    head = file.read(64)
    file.seek(0)
    if not head:
        raise UnusableAudio("not audio", "the file is empty")
    if head.startswith(b"version https://git-lfs"):
        raise UnusableAudio("not audio", "it is a Git LFS pointer and not the audio; run: git lfs pull")
    if head.lstrip().lower().startswith((b"<html", b"<!doctype")):
        raise UnusableAudio("not audio", "it is a web page, perhaps from a failed download")
    headed = head.startswith((b"RIFF", b"fLaC", b"OggS", b"ID3", b".snd"))
    demuxer, rate = (None, None) if headed else HEADERLESS.get(suffix, (None, None))
    # A playlist would otherwise make FFmpeg open the files and addresses that it lists.
    options = {"protocol_whitelist": "none"} | ({"sample_rate": str(rate)} if rate else {})
    try:
        with av.open(file, "r", format=demuxer, options=options, **IGNORE_BAD_TAGS) as container:
            yield container, _audio_stream(container)
    except (av.FFmpegError, OSError) as error:
        raise UnusableAudio("not audio", f"it is not audio in a known format ({error.strerror})") from error


def _audio_stream(container: Any) -> Any:
    if not container.streams.audio:
        raise UnusableAudio("not audio", "it has no audio track")
    stream = container.streams.audio[0]
    if stream.codec_context is None:
        raise UnusableAudio("not audio", "its codec is not supported")
    stream.codec_context.thread_count = 1
    if stream.codec_context.name == "flac":  # It has checksums, which FFmpeg ignores unless asked.
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    return stream


def _check_format(rate: int, width: int, channel: int | None) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise UnusableAudio("sample rate", f"its sample rate, {rate} Hz, is outside {MIN_RATE} to {MAX_RATE}")
    if channel is not None and channel >= width:
        raise UnusableAudio("no such channel", f"it has no channel {channel}, only {width}, counted from 0")


def _read(container: Any, stream: Any, excerpt: Excerpt, seconds: float) -> Decoded:
    stop = min(excerpt.start + seconds, excerpt.end or np.inf)
    blocks = _blocks(container, stream, excerpt.start, stop)
    parts: list[Samples] = []
    damage: list[int] = []
    rate = 0
    # Joined MP3 files and browser recordings may change rate or channels midway.
    for (rate, width), run in itertools.groupby(blocks, lambda block: (block[0], block[1].shape[1])):
        _check_format(rate, width, excerpt.channel)
        picked = slice(None) if excerpt.channel is None else slice(excerpt.channel, excerpt.channel + 1)
        width = width if excerpt.channel is None else 1
        resampler = soxr.ResampleStream(rate, SAMPLE_RATE, width) if rate != SAMPLE_RATE else None
        first, fed = len(parts), 0
        for _, block, after_damage in run:
            fed += len(block)
            if after_damage:
                damage.append(sum(map(len, parts)))
            block = np.ascontiguousarray(block[:, picked])
            parts.append(resampler.resample_chunk(block) if resampler else block)
        if resampler:
            parts.append(resampler.resample_chunk(np.empty((0, width), np.float32), last=True))
            # soxr rounds the length and librosa rounds it up. One sample would move all of Praat's frames.
            short = math.ceil(fed * (SAMPLE_RATE / rate)) - sum(map(len, parts[first:]))
            parts.append(np.zeros((max(0, short), width), np.float32))
    if not sum(map(len, parts)):
        where = f" from {excerpt.start:g} s on" if excerpt.start else ""
        raise UnusableAudio("too short", f"it has no samples{where}")
    if len({part.shape[1] for part in parts}) > 1:
        parts = [part.mean(axis=1, keepdims=True) for part in parts]
    samples = np.concatenate(parts)
    duration = len(samples) / SAMPLE_RATE
    complete = duration < seconds - 0.01
    if not complete:
        stated = (container.duration or 0) / av.time_base
        duration = max(duration, min(stated, excerpt.end or np.inf) - excerpt.start)
    return Decoded(samples, complete, damage, duration, rate, stream.codec_context.codec.canonical_name)


def _blocks(
    container: Any, stream: Any, start: float, stop: float, *, fill_gaps: bool = False
) -> Iterator[tuple[int, Samples, bool]]:
    """(rate, samples, whether a bad packet came just before) between two times. `fill_gaps` puts NaN for lost audio."""
    origin = float((stream.start_time or 0) * stream.time_base)
    now: float | None = 0.0
    if start > 5 * _SEEK_MARGIN:
        try:
            container.seek(int((origin + start - _SEEK_MARGIN) / stream.time_base), stream=stream)
            now = None
        except av.FFmpegError:
            pass  # Decoding from the top reaches the same place.
    damaged = False
    for frame in _frames(container, stream):
        if frame is None:
            damaged = True
            continue
        rate = frame.sample_rate
        if now is None:
            if frame.time is None or frame.time - origin > start:
                raise UnusableAudio("damaged", f"its index does not lead to {start:g} s")
            now = frame.time - origin
        elif damaged and now < start and frame.time is not None:
            now = frame.time - origin  # Counting samples would fall behind by what was lost.
        elif damaged and fill_gaps:
            lost = (frame.time or 0) - origin - now
            missing = max(1, round(min(lost if lost < _MAX_LOST_SECONDS else 0, stop - now) * rate))
            for done in range(0, missing, rate):
                yield rate, np.full((min(rate, missing - done), len(frame.layout.channels)), np.nan, np.float32), True
            now += missing / rate
        first, last = (max(0, round((edge - now) * rate)) for edge in (start, stop))
        if first < frame.samples:
            yield rate, _floats(frame)[first:last], damaged
        if last <= frame.samples:
            return
        now += frame.samples / rate
        damaged = False


def _frames(container: Any, stream: Any) -> Iterator[Any]:
    """Each frame, and None where a packet is lost or does not decode: damage, a stray tag, a file cut short."""
    max_gap, expected = _MAX_GAP.get(container.format.name, np.inf), np.inf
    try:
        for packet in container.demux(stream):
            try:
                for frame in packet.decode():
                    if frame.time is not None:
                        if frame.time > expected + max_gap:
                            yield None
                        expected = frame.time + frame.samples / frame.sample_rate
                    yield frame
            except av.FFmpegError:
                yield None
    except (av.FFmpegError, IndexError):  # PyAV raises IndexError when a new stream starts midway.
        return


def _floats(frame: Any) -> Samples:
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
    samples: Samples = values.astype(np.float32)
    if values.dtype.kind == "f":
        return samples
    full_scale = np.float32(2.0 ** (8 * values.itemsize - 1))
    return (samples - full_scale if values.dtype.kind == "u" else samples) / full_scale
