"""Arrays as base64 text inside the JSON of a stored fit, which takes a quarter of the space of decimal numbers."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack(array: Any, dtype: str = "<f4") -> str:
    return base64.b64encode(np.asarray(array, dtype).tobytes()).decode()


def unpack(text: str, dtype: str = "<f4") -> NDArray[np.float32]:
    """A flat array. `dtype` is the one that it was packed with."""
    return np.frombuffer(base64.b64decode(text), dtype).astype(np.float32)
