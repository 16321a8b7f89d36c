"""The `neural` tool: the mean and the spread over time of a Whisper encoder's first layers."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view

from feature_pipeline.audio.decoding import Samples
from feature_pipeline.recording import SAMPLE_RATE
from feature_pipeline.tools.whisper_weights import DEFAULT_MODEL, locate, read_weights
from voiceenv.errors import import_extra

__all__ = ["DEFAULT_MODEL", "LAYERS", "VERSION", "Encoder", "fingerprint", "locate", "measure"]

VERSION = 1
LAYERS = 5  # The fifth adds about 0.05 of skill on telephone audio.

_FRAME, _HOP = 400, 160  # Whisper's own analysis: 25 ms every 10 ms.
_TAPER = np.hanning(_FRAME + 1)[:-1]
_RANGE = 8  # Whisper keeps 80 dB below the loudest value.


class Encoder:
    """A Whisper encoder's first layers, run by ONNX Runtime on the length of the audio and not on 30 s of padding."""

    def __init__(self, folder: Path, layers: int = LAYERS) -> None:
        for module in ("onnx", "onnxruntime"):
            import_extra(module, "pipeline")
        from librosa.filters import mel

        from feature_pipeline.tools.whisper_graph import INPUT, open_session

        weights = read_weights(folder, layers)
        self._input, self._session = INPUT, open_session(weights)
        # A sparse product keeps BLAS, whose rounding depends on its threads, out of the numbers.
        bands = weights.tensors["conv1.weight"].shape[1]
        self._mel_bank = scipy.sparse.csr_array(mel(sr=SAMPLE_RATE, n_fft=_FRAME, n_mels=bands))

    def log_mel(self, samples: Samples) -> Samples:
        """Whisper's input: (mel bands, frames)."""
        frames = sliding_window_view(np.pad(samples, _FRAME // 2, "reflect"), _FRAME)[::_HOP][:-1]
        power = np.abs(scipy.fft.rfft(frames * _TAPER)) ** 2
        levels = np.log10(np.maximum(self._mel_bank @ power.T, 1e-10))
        scaled: Samples = ((np.maximum(levels, levels.max() - _RANGE) + 4) / 4).astype(np.float32)
        return scaled

    def hidden_states(self, log_mel: Samples) -> Any:
        """(layers + 1, frames / 2, width): the first layer's input, and then each layer's output."""
        return np.concatenate(self._session.run(None, {self._input: np.ascontiguousarray(log_mel[None])}))

    def measure(self, samples: Samples) -> Samples:
        """The mean and the log standard deviation over time of each hidden state, joined."""
        states = self.hidden_states(self.log_mel(samples))
        pooled: Samples = np.stack([states.mean(axis=1), np.log(states.std(axis=1) + 1e-5)], axis=1).ravel()
        return pooled


def measure(samples: Samples, model: str = DEFAULT_MODEL) -> Samples:
    """`model` is a hub name or a folder. Each process loads it once."""
    return _encoder(model).measure(samples)


def fingerprint(model: str = DEFAULT_MODEL) -> str:
    """A digest of the weights that are used. A hub model and its copy in a folder have the same one."""
    digest = hashlib.sha256()
    for name, tensor in sorted(read_weights(locate(model), LAYERS).tensors.items()):
        digest.update(name.encode())
        digest.update(tensor.data)
    return digest.hexdigest()[:16]


@cache
def _encoder(model: str) -> Encoder:
    return Encoder(locate(model))
