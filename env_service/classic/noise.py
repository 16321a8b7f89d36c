"""The run-time noise of the streaming task, fixed by a hash so that no library's version can change it."""

from collections.abc import Sequence
from functools import cache
from hashlib import shake_128
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from voiceenv.features import N_FEATURES

_LEVELS = 1 << 16


@cache
def _normal_quantiles() -> NDArray[np.float64]:
    inverse = NormalDist().inv_cdf
    # Single precision hides the last digits, in which maths libraries differ.
    lower = np.array([inverse((level + 0.5) / _LEVELS) for level in range(_LEVELS // 2)], np.float32)
    return np.concatenate([lower, -lower[::-1]]).astype(np.float64)


def standard_noise(seeds_and_steps: Sequence[tuple[int, int]]) -> NDArray[np.float64]:
    """For each seed and step, a row of standard normal values, one for each of the 48 slots.

    A slot's two bytes of SHAKE-128("seed:step"), little-endian, give u; its value is the quantile (u + 0.5) / 65536.
    """
    digests = b"".join([shake_128(b"%d:%d" % pair).digest(2 * N_FEATURES) for pair in seeds_and_steps])
    return _normal_quantiles().take(np.frombuffer(digests, "<u2")).reshape(-1, N_FEATURES)
