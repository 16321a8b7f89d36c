"""The run-time noise of the streaming task, fixed by a hash so that no library's version can change it."""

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


def standard_noise(seed: int, step: int) -> NDArray[np.float64]:
    """A standard normal value for each of the 48 slots.

    A slot's two bytes of SHAKE-128("seed:step"), little-endian, give u; its value is the quantile (u + 0.5) / 65536.
    """
    digest = shake_128(b"%d:%d" % (seed, step)).digest(2 * N_FEATURES)
    return _normal_quantiles().take(np.frombuffer(digest, "<u2"))
