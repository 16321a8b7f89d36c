"""Arrays as base64 text inside the JSON of a stored fit, which takes a quarter of the space of decimal numbers."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack(array: Any) -> str:
    return base64.b64encode(np.asarray(array, "<f4").tobytes()).decode()


def unpack(text: str) -> NDArray[np.float32]:
    """A flat float32 array."""
    return np.frombuffer(base64.b64decode(text), "<f4")
