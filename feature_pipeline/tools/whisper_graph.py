"""The first layers of a Whisper encoder as an ONNX graph that accepts any number of frames."""

from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from feature_pipeline.tools.whisper_weights import EncoderWeights

INPUT = "log_mel"
_OPSET, _IR_VERSION = 17, 8


def open_session(weights: EncoderWeights) -> Any:
    """A session on one thread, from (1, mel bands, frames) to the hidden states, each (1, frames / 2, width).

    The states are those of `transformers` with `output_hidden_states`: the first layer's input, then each output.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # A pattern is kept for each length of input, so memory would grow.
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(_GraphBuilder(weights).serialized(), options, ["CPUExecutionProvider"])


class _GraphBuilder:
    """Collects nodes and constants. Each method adds some, and returns the name of its result."""

    def __init__(self, weights: EncoderWeights) -> None:
        self._weights, self._tensors = weights, weights.tensors
        self._width = len(weights.tensors["conv1.bias"])
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialized(self) -> bytes:
        states = [self._front()]
        for layer in range(self._weights.layers):
            states.append(self._layer(states[-1], f"layers.{layer}"))
        bands = self._tensors["conv1.weight"].shape[1]
        graph = helper.make_graph(
            self._nodes,
            "whisper_encoder",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, bands, "frames"])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, self._width]) for name in states],
            self._constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _front(self) -> str:
        hidden = INPUT
        for name, stride in (("conv1", 1), ("conv2", 2)):
            kernel, bias = self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]
            hidden = self._gelu(self._node("Conv", hidden, kernel, bias, pads=[1, 1], strides=[stride]))
        length = self._node("Shape", hidden, start=2)
        positions = self._node("Slice", self._tensors["embed_positions.weight"], np.zeros(1, np.int64), length)
        return self._node("Add", self._node("Transpose", hidden, perm=[0, 2, 1]), positions)

    def _layer(self, hidden: str, name: str) -> str:
        attended = self._attention(self._norm(hidden, f"{name}.self_attn_layer_norm"), f"{name}.self_attn")
        hidden = self._node("Add", hidden, attended)
        expanded = self._gelu(self._linear(self._norm(hidden, f"{name}.final_layer_norm"), f"{name}.fc1"))
        return self._node("Add", hidden, self._linear(expanded, f"{name}.fc2"))

    def _attention(self, hidden: str, name: str) -> str:
        heads = self._weights.heads

        def by_head(projection: str, order: list[int]) -> str:
            shape = np.array([1, -1, heads, self._width // heads], np.int64)
            split = self._node("Reshape", self._linear(hidden, f"{name}.{projection}"), shape)
            return self._node("Transpose", split, perm=order)

        scores = self._node("MatMul", by_head("q_proj", [0, 2, 1, 3]), by_head("k_proj", [0, 2, 3, 1]))
        shares = self._node("Softmax", self._node("Mul", scores, np.float32((self._width // heads) ** -0.5)))
        mixed = self._node(
            "Transpose", self._node("MatMul", shares, by_head("v_proj", [0, 2, 1, 3])), perm=[0, 2, 1, 3]
        )
        return self._linear(self._node("Reshape", mixed, np.array([1, -1, self._width], np.int64)), f"{name}.out_proj")

    def _linear(self, hidden: str, name: str) -> str:
        product = self._node("MatMul", hidden, self._tensors[f"{name}.weight"].T)
        bias = self._tensors.get(f"{name}.bias")
        return product if bias is None else self._node("Add", product, bias)

    def _norm(self, hidden: str, name: str) -> str:
        return self._node("LayerNormalization", hidden, self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"])

    def _gelu(self, hidden: str) -> str:
        """The exact GELU, in the form that ONNX Runtime fuses into one kernel."""
        gate = self._node("Add", self._node("Erf", self._node("Div", hidden, np.float32(2**0.5))), np.float32(1))
        return self._node("Mul", self._node("Mul", hidden, gate), np.float32(0.5))

    def _node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
