"""The three built-in tools as a kind of tool. Each is a module beside this one, with `VERSION` and `measure`."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from feature_pipeline.tools.definition import ToolDefinition, Vector

DESCRIPTIONS = {
    "voice_quality": "Jitter, shimmer, harmonics-to-noise ratio and the shape of the spectrum.",
    "excitation": "What vocoders get wrong: the shape of the LPC residual, phase coherence and spectral flux.",
    "neural": "The first layers of a Whisper speech encoder.",
}


def identify(tool: ToolDefinition) -> str:
    module = _module(tool)
    if tool.name != "neural":
        return str(module.VERSION)
    module.locate(_encoder(tool))
    return f"{module.VERSION}-{module.fingerprint(_encoder(tool))}"


def libraries(tool: ToolDefinition) -> tuple[str, ...]:
    return ("onnxruntime",) if tool.name == "neural" else ()


def load(tool: ToolDefinition) -> Callable[[Vector], Any]:
    measure: Callable[..., Any] = _module(tool).measure
    return partial(measure, model=_encoder(tool)) if tool.name == "neural" else measure


def _module(tool: ToolDefinition) -> Any:
    package = "tools" if tool.name in DESCRIPTIONS else "speech"  # A build measures speech.acoustics like a tool.
    return importlib.import_module(f"feature_pipeline.{package}.{tool.name}")


def _encoder(tool: ToolDefinition) -> str:
    return tool.path or tool.source or str(_module(tool).DEFAULT_MODEL)
