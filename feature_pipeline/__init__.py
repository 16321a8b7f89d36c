"""Turns recordings into datasets, and judges new recordings with `Detector`."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feature_pipeline.detection.detector import Detector
    from feature_pipeline.detection.results import Detection
    from feature_pipeline.recording import UnusableAudio

__all__ = ["Detection", "Detector", "UnusableAudio"]

# Recent versions of ONNX Runtime send usage data to Microsoft unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_MODULES = {"Detection": "detection.results", "Detector": "detection.detector", "UnusableAudio": "recording"}


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used, since the audio libraries are an extra and are slow to load."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from voiceenv.errors import import_extra

    return getattr(import_extra(f"{__name__}.{_MODULES[name]}", "pipeline"), name)
