"""Puts a human's clips and those of its synthetic voices on one channel, so that the channel does not tell the label.

The steps are those of the classic starter. Here one filter and one room serve all the clips of a voice, as they do in
a call, and the channels range from nearly untouched to noisy, as users' recordings do.
"""

import numpy as np
from scipy import signal

from scripts.starter.audio import RATE, Wave, frames, rms
from scripts.starter.channel import MAX_GAIN_DB, REVERB_SECONDS, filtered, quiet_frames, random_ripples, spectrum

# In Hz. Every voice on a channel must cover its band: G.722 ends at 7,000, and a resampled synthesizer after 7,400.
NARROW_BAND, MIDDLE_BAND, FULL_BAND = (70, 7000), (50, 7400), (20, 7950)
REVERB_DB = (-36, -16)  # Relative to the direct sound.
NOISE_DB = (-58, -32)  # Relative to the speech.


def on_one_channel(voices: list[list[Wave]], band: tuple[int, int], seed: int) -> list[list[Wave]]:
    """Gives every voice the same band, long-term spectrum, noise floor and room. The human's clips come first."""
    random = np.random.default_rng([seed, 0])
    bandpass = signal.butter(8, band, "bandpass", fs=RATE, output="sos")
    voices = [[signal.sosfilt(bandpass, wave) for wave in clips] for clips in voices]
    target = _long_term_spectrum(voices[0]) * 10 ** (random_ripples(seed) / 10)
    voices = [_equalised(clips, target) for clips in voices]

    # The lower quartile, because the quietest frames of a clip with no pause hold speech.
    floors = [np.quantile([spectrum(quiet_frames(wave)) for wave in clips], 0.25, axis=0) for clips in voices]
    highest_floor = np.max(floors, axis=0)
    response = _room_response(random)
    hiss = spectrum(frames(signal.lfilter([1], [1, -random.uniform(0.5, 0.98)], random.standard_normal(RATE))))
    hiss *= 10 ** (random.uniform(*NOISE_DB) / 10) * target.sum() / hiss.sum()

    def in_room(wave: Wave, floor: Wave) -> Wave:
        wave = wave + _noise(len(wave), highest_floor - floor, random)
        wave = signal.fftconvolve(wave, response)[: len(wave)] + _noise(len(wave), hiss, random)
        return np.asarray(signal.sosfilt(bandpass, wave))

    return [[in_room(wave, floor) for wave in clips] for clips, floor in zip(voices, floors, strict=True)]


def _long_term_spectrum(clips: list[Wave]) -> Wave:
    return spectrum(np.concatenate([frames(wave / rms(wave)) for wave in clips]))


def _equalised(clips: list[Wave], target: Wave) -> list[Wave]:
    limit = 10 ** (MAX_GAIN_DB / 20)
    for _ in range(2):  # A smoothed correction falls short where the spectrum is steep.
        gains = np.sqrt(target / _long_term_spectrum(clips)).clip(1 / limit, limit)
        clips = [filtered(wave / rms(wave), gains) for wave in clips]
    return clips


def _noise(length: int, power: Wave, random: np.random.Generator) -> Wave:
    """Gaussian noise whose `spectrum` is `power`."""
    white = random.standard_normal(length)
    return filtered(white, np.sqrt(np.maximum(power, 1e-12) / spectrum(frames(white))))


def _room_response(random: np.random.Generator) -> Wave:
    size = round(random.uniform(*REVERB_SECONDS) * RATE)
    response = random.standard_normal(size) * np.logspace(0, -3, size)
    response *= 10 ** (random.uniform(*REVERB_DB) / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(response)
