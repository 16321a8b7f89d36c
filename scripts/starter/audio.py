"""Mono 16 kHz waveforms: reading, writing and finding the speech in them."""

from pathlib import Path

import av
import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

Wave = NDArray[np.float64]

RATE = 16_000
FRAME = 320  # 20 ms
SILENCE_DB = 30  # A frame this far below the loudest is silent, as in the pipeline's own trimming.


def resampled(wave: Wave, rate: int) -> Wave:
    return np.asarray(soxr.resample(wave, rate, RATE), np.float64)


def read(path: Path) -> Wave:
    if path.suffix != ".g722":
        channels, rate = soundfile.read(path, always_2d=True)
        return resampled(channels.mean(axis=1), rate)
    with av.open(str(path), format="g722") as file:
        return np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)]).astype(np.float64) / 2**15


def write(path: Path, wave: Wave) -> None:
    """Writes the file atomically, so that an interrupted run can be resumed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    soundfile.write(partial, 0.9 * wave / np.abs(wave).max(), RATE, "PCM_16", format="WAV")
    partial.replace(path)


def rms(wave: Wave) -> float:
    return float(np.sqrt(np.mean(wave**2)))


def frames(wave: Wave) -> Wave:
    return wave[: len(wave) // FRAME * FRAME].reshape(-1, FRAME)


def loud_frames(wave: Wave) -> NDArray[np.intp]:
    power = np.mean(frames(wave) ** 2, axis=1)
    return np.flatnonzero(power > power.max() * 10 ** (-SILENCE_DB / 10))


def tightened(wave: Wave, margin: int = 3) -> Wave:
    """Keeps only what is within `margin` frames of speech, so that the pauses do not reveal a source's editing."""
    pieces = frames(wave)
    near = loud_frames(wave)[:, None] + np.arange(-margin, margin + 1)
    return np.ravel(pieces[np.unique(near.clip(0, len(pieces) - 1))])
