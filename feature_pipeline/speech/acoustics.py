"""A segment's recording conditions: its bandwidth, its noise floor and the traces of a codec.

This is no tool. `detect` uses it to choose a channel and to notice audio that is unlike anything in train.
"""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from feature_pipeline.audio.decoding import Samples
from feature_pipeline.recording import SAMPLE_RATE

VERSION = 1

_FRAME, _HOP = 512, 256
_BAND_EDGES = np.array([30, 130, 260, 600, 1500, 3200, 3700, 4300, 5500, 6800, 7500, 8000]) * _FRAME // SAMPLE_RATE
_FLOOR = 1e-8  # Near the quantization noise of 16-bit audio, below which differences mean nothing.


def measure(samples: Samples) -> Samples:
    """(33,) in dB. For each of 11 bands: its mean level, its range over time, and its roughness across frequency."""
    frames = sliding_window_view(samples.astype(np.float64), _FRAME)[::_HOP]
    power = np.abs(scipy.fft.rfft(frames * np.hanning(_FRAME))) ** 2 + _FLOOR
    bands, mean_levels = (
        np.add.reduceat(values, _BAND_EDGES, axis=1)[:, :-1] / np.diff(_BAND_EDGES)
        for values in (power, 10 * np.log10(power))
    )
    levels = 10 * np.log10(bands)
    mean = 10 * np.log10(bands.mean(axis=0))
    parts = (mean, mean - np.percentile(levels, 10, axis=0), (levels - mean_levels).mean(axis=0))
    return np.concatenate(parts).astype(np.float32)
