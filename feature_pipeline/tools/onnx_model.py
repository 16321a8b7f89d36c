"""A tool that is a user's ONNX model, whose input is a waveform at 16 kHz."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from feature_pipeline.tools.definition import ToolDefinition, Vector
from feature_pipeline.tools.weights import digest_files, pool_over_time
from voiceenv.errors import SetupError, import_extra, quoted, unknown

VERSION = 1
_MASKS = ("attention_mask",)
_TYPES: dict[str, Any] = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(bool)": np.bool_,
}


def identify(tool: ToolDefinition) -> str:
    if not os.path.isfile(tool.path):
        raise SetupError(f"there is no file {quoted(tool.path, 200)}")
    # Exporters put a large model's weights in a second file, under one of these names.
    external = [Path(tool.path + ending) for ending in (".data", "_data")]
    return digest_files([Path(tool.path), *filter(Path.is_file, external)], f"{VERSION} {tool.output}")


def libraries(tool: ToolDefinition) -> tuple[str, ...]:
    return ("onnxruntime",)


def load(tool: ToolDefinition) -> Callable[[Vector], Any]:
    onnxruntime = import_extra("onnxruntime", "pipeline")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Errors are raised and reported by name, so ONNX Runtime need not log them too.
    session = onnxruntime.InferenceSession(tool.path, options, providers=["CPUExecutionProvider"])
    waveform = _waveform_input(session.get_inputs())
    masks = [item for item in session.get_inputs() if item.name in _MASKS]
    outputs = [item.name for item in session.get_outputs()]
    if tool.output and tool.output not in outputs:
        raise SetupError(unknown("output", tool.output, outputs))

    def measure(samples: Vector) -> Any:
        if isinstance(waveform.shape[-1], int):  # ASVspoof systems fill a fixed length by repeating the audio.
            samples = np.resize(samples, waveform.shape[-1])
        batch = samples.reshape((1,) * (len(waveform.shape) - 1) + (-1,))
        feed = {item.name: np.ones(batch.shape, _TYPES[item.type]) for item in masks}
        feed[waveform.name] = batch.astype(_TYPES[waveform.type])
        result = np.asarray(session.run([tool.output or outputs[0]], feed)[0])
        return pool_over_time(result[0]) if result.ndim == 3 and result.shape[1] > 1 else result

    return measure


def _waveform_input(inputs: list[Any]) -> Any:
    candidates = [item for item in inputs if item.name not in _MASKS]
    if len(candidates) == 1:
        item = candidates[0]
        leading_ones = all(size == 1 or not isinstance(size, int) for size in item.shape[:-1])
        if 1 <= len(item.shape) <= 3 and leading_ones and np.dtype(_TYPES.get(item.type, object)).kind == "f":
            return item
    found = ", ".join(f"{item.name} {item.type} {item.shape}" for item in inputs)
    raise SetupError(
        "the model must have one float input of shape (samples), (1, samples) or (1, 1, samples), "
        f"and has {quoted(found, 200)}; wrap any other model in a python tool"
    )
