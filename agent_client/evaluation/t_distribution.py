"""Student's t distribution, for any degrees of freedom from 1."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


@lru_cache(256)
def _tails(df: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Values of t, and the chance of a larger magnitude. With t = sqrt(df) tan(a), a has density cos(a)^(df-1)."""
    angles = np.linspace(0, min(math.pi / 2 - 1e-9, 12 / math.sqrt(df)), 4001)
    density = np.cos((angles[1:] + angles[:-1]) / 2) ** (df - 1)
    beyond = np.append(np.cumsum(density[::-1])[::-1], 0)
    return math.sqrt(df) * np.tan(angles), beyond / beyond[0]


def p_value(t: float, df: float) -> float:
    """The two-sided p-value of a t statistic."""
    return float(np.interp(abs(t), *_tails(df)))


def critical_value(df: float) -> float:
    """The t that bounds a 95% interval."""
    values, beyond = _tails(df)
    return float(np.interp(0.05, beyond[::-1], values[::-1]))
