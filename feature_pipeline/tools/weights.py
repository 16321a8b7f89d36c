"""What the `onnx` and `model` tools share: a digest of their files, and pooling over time."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def digest_files(files: Iterable[Path], settings: str) -> str:
    digest = hashlib.sha256(settings.encode())
    for path in files:
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:16]


def pool_over_time(frames: NDArray[Any]) -> NDArray[Any]:
    """Turn (frames, features) into the features' means followed by the logs of their standard deviations."""
    return np.concatenate([frames.mean(axis=0), np.log(frames.std(axis=0) + 1e-5)])
