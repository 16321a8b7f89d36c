"""Makes clean 8 kHz audio comparable with a case set's `phonecall` channel.

That channel has a high-pass filter, line noise and lost packets. Many recorded calls have none of these, so they are
like no channel. Sending such a segment down the same simulated line puts it where the tools were fitted.
"""

from typing import Any

import numpy as np
import soxr

from feature_pipeline.audio.decoding import Samples
from feature_pipeline.audio.degradations import TELEPHONE_RATE
from feature_pipeline.cases.domain import DomainFit
from feature_pipeline.recording import SAMPLE_RATE
from feature_pipeline.speech import acoustics
from feature_pipeline.speech.segments import in_channel

_CHANNEL = "phonecall"
_USUAL_QUANTILE = 0.99


class LineMatcher:
    """Chooses between a segment as it was recorded and the same segment after the simulated telephone line."""

    def __init__(self, domain: DomainFit) -> None:
        self._domain = domain
        self._limit = np.nanquantile(_spectral(domain.segment_novelty[_CHANNEL]), _USUAL_QUANTILE)

    def match(self, samples: Samples, number: int) -> tuple[Samples, Samples]:
        """The samples to measure, and their acoustics. `number` counts the segments of a side."""
        measured = acoustics.measure(samples)
        if not acoustics.is_narrowband(measured):
            return samples, measured
        # In train the upper band is empty. In a file at a higher rate it holds faint quantization noise, which the
        # tools can hear. Dropping every second sample removes it, and leaves the band's edge as it was.
        samples = soxr.resample(np.ascontiguousarray(samples[::2]), TELEPHONE_RATE, SAMPLE_RATE)
        measured = acoustics.measure(samples)
        if _spectral(self._domain.novelty(measured[None], _CHANNEL))[0] <= self._limit:
            return samples, measured
        # The number seeds the line's noise, so that copies of a recording in other formats get the same noise.
        heard = in_channel(samples, _CHANNEL, str(number))
        return heard, acoustics.measure(heard)


def _spectral(novelty: Any) -> Any:
    """Each segment's novelty of spectrum, from the nearer class."""
    return novelty[:, :, -1].min(axis=1)
