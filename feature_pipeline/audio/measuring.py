"""One recording, start to finish: decode, prepare, degrade, extract."""

import hashlib
import io
import os
from typing import BinaryIO

import numpy as np
import scipy.fft

from feature_pipeline.audio.decoding import Decoded, Samples, decode
from feature_pipeline.audio.degradations import degrade
from feature_pipeline.audio.extraction import extract
from feature_pipeline.audio.preparation import MAX_SECONDS, level, mix, trim_bounds
from feature_pipeline.recording import (
    AUDIO_CONDITIONS,
    SAMPLE_RATE,
    ChannelInfo,
    Excerpt,
    Measurement,
    UnusableAudio,
)

# The first 30 s are decoded. If they do not hold a whole clip of a voice, the first 300 s are.
DECODE_SECONDS = (30, 300)
_CLIP_SAMPLES = MAX_SECONDS * SAMPLE_RATE


def measure(audio: str | bytes, suffix: str, excerpt: Excerpt, *, degraded: bool = True) -> Measurement:
    """`audio` is a path or a file's bytes. Without `degraded`, only the clean features are taken."""
    with _open(audio) as file:
        decoded, onset, clip, clean = _find_voice(file, suffix, excerpt)
    clip_id = _clip_id(clip)
    rows = [clean]
    for condition in AUDIO_CONDITIONS[1:] if degraded else ():
        try:
            rows.append(extract(degrade(clip, condition, clip_id)))
        except UnusableAudio as error:
            raise UnusableAudio(error.cause, f"in the {condition} condition {error}") from error
    power = np.abs(scipy.fft.rfft(clip, _CLIP_SAMPLES)[:-1]) ** 2
    channel_info = ChannelInfo(
        duration=decoded.duration,
        leading_silence=onset / SAMPLE_RATE,
        peak_level=float(20 * np.log10(np.abs(decoded.samples).max())),
        sample_rate=decoded.sample_rate,
        bandwidth=_bandwidth(power),
        codec=decoded.codec,
    )
    return Measurement(clip_id, np.array(rows, "<f4").tobytes(), _signature(power), channel_info)


def prepared_clip(audio: str | bytes, suffix: str, excerpt: Excerpt) -> tuple[str, Samples]:
    """Return the id and the samples of the clip that `measure` measures."""
    with _open(audio) as file:
        _, _, clip, _ = _find_voice(file, suffix, excerpt)
    return _clip_id(clip), clip


def _open(audio: str | bytes) -> BinaryIO:
    """A path is opened by descriptor, so that FFmpeg sees no name to guess a format from."""
    return io.BytesIO(audio) if isinstance(audio, bytes) else open(os.open(audio, os.O_RDONLY), "rb")


def _clip_id(clip: Samples) -> str:
    return hashlib.sha256(clip.astype("<f4").tobytes()).hexdigest()[:16]


def _find_voice(file: BinaryIO, suffix: str, excerpt: Excerpt) -> tuple[Decoded, int, Samples, Samples]:
    """Return the decoded audio, where the clip starts in it, the prepared clip and its features."""
    for limit in DECODE_SECONDS:
        decoded = decode(file, suffix, excerpt, limit)
        is_last_try = decoded.complete or limit == DECODE_SECONDS[-1]
        mono = mix(decoded.samples)
        try:
            span = trim_bounds(mono)
            if not is_last_try and span.start + _CLIP_SAMPLES > len(mono):
                continue
            clip = level(mono[span])
            if gaps := [at for at in decoded.damage if span.start < at < span.start + len(clip)]:
                seconds = excerpt.start + gaps[0] / SAMPLE_RATE
                raise UnusableAudio("damaged", f"it is damaged: the audio at {seconds:.1f} s does not decode")
            return decoded, span.start, clip, extract(clip)
        except UnusableAudio as error:
            if decoded.complete or error.cause == "damaged":
                raise
            failure = error
    raise UnusableAudio(
        failure.cause, f"{failure} (only its first {DECODE_SECONDS[-1]} s were read; a manifest can set start)"
    )


def _bandwidth(power: Samples) -> float:
    """Return the upper edge of the highest 100 Hz band that is within 50 dB of the strongest."""
    bands = power.reshape(-1, 100 * MAX_SECONDS).sum(axis=1)
    return 100.0 * (int(np.flatnonzero(bands >= bands.max() * 1e-5)[-1]) + 1)


def _signature(power: Samples) -> bytes:
    """Return 256 bits, each saying which of two neighbouring 2 Hz bands is the stronger, from 300 Hz up.

    Such fine detail identifies one waveform, and survives a codec, a filter or a shift in time.
    """
    bands = power[300 * MAX_SECONDS :][: 512 * 2 * MAX_SECONDS].reshape(256, 2, -1).sum(axis=2)
    return np.packbits(bands[:, 0] > bands[:, 1]).tobytes()
