"""Finds out what a model's outputs are, and reaches the logits behind probabilities."""

from dataclasses import dataclass, replace

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from keras_kd.graph.graph import Call, Graph, like
from keras_kd.graph.layers import without_activation
from keras_kd.tensors import Tensor
from keras_kd.tensors.backend import to_float32

ACTIVATIONS = {
    keras.activations.softmax: "softmax",
    keras.activations.sigmoid: "sigmoid",
    keras.activations.linear: "linear",
}
PROJECTIONS = (
    layers.Dense,
    layers.EinsumDense,
    layers.Conv1D,
    layers.Conv2D,
    layers.Conv3D,
    layers.Conv2DTranspose,
)
SMALLEST_PROBABILITY = 1e-30


@dataclass(frozen=True)
class Head:
    """How to read one output.

    Attributes:
        source: The tensor to take from the graph.
        activation: `"softmax"`, `"sigmoid"`, `"linear"`, or `None` until it has been observed.
        is_activated: Whether `source` lies behind the activation.
    """

    source: KerasTensor
    activation: str | None
    is_activated: bool

    def logits(self, value: Tensor) -> Tensor:
        value = to_float32(value)
        if not self.is_activated or self.activation == "linear":
            return value
        logits = ops.log(ops.maximum(value, SMALLEST_PROBABILITY))
        if self.activation == "sigmoid":
            # Float32 cannot tell a probability this close to 1 from 1.
            return logits - ops.log(ops.maximum(1 - value, float(np.finfo("float32").epsneg)))
        return logits

    def prediction(self, value: Tensor) -> Tensor:
        value = to_float32(value)
        return value if self.is_activated else keras.activations.get(self.activation)(value)


@dataclass(frozen=True)
class Scores:
    """One output's values on a batch, which a task may read as logits or as predictions."""

    head: Head
    value: Tensor

    @property
    def logits(self) -> Tensor:
        return self.head.logits(self.value)

    @property
    def prediction(self) -> Tensor:
        return self.head.prediction(self.value)


def expose_head(graph: Graph, output: KerasTensor) -> tuple[Graph, Head]:
    """Returns a graph that computes the same, and the head of `output` in it."""
    producers = graph.producers()
    call = producers.get(output)
    while call is not None and _passes_through(call):
        call = producers.get(call.inputs[0])
    activation = None if call is None else _activation(call)
    if call is None or activation in (None, "linear"):
        return graph, Head(output, activation, is_activated=True)
    if not isinstance(call.operation, PROJECTIONS):
        return graph, Head(call.inputs[0], activation, is_activated=False)
    if call.operation.activity_regularizer is not None:
        return graph, Head(output, activation, is_activated=True)

    logits = like(call.outputs[0])
    closing = layers.Activation(activation, dtype=call.operation.dtype_policy, name=activation)
    halves = (
        replace(call, operation=without_activation(call.operation), outputs=(logits,)),
        Call(f"{call.name}/{activation}", closing, (logits,), call.outputs),
    )
    index = graph.calls.index(call)
    calls = graph.calls[:index] + halves + graph.calls[index + 1 :]
    return replace(graph, calls=calls), Head(logits, activation, is_activated=False)


def observe_activation(values: np.ndarray) -> str:
    """Judges by its values an output whose graph does not say what it is."""
    values = values[np.isfinite(values).all(axis=-1)].astype("float32")
    if values.size == 0 or values.min() < 0 or values.max() > 1.001:
        return "linear"
    # The tolerance allows for bfloat16.
    sums_to_one = values.shape[-1] > 1 and np.allclose(values.sum(axis=-1), 1, atol=0.02)
    return "softmax" if sums_to_one else "sigmoid"


def _passes_through(call: Call) -> bool:
    is_linear = isinstance(call.operation, layers.Activation) and _activation(call) == "linear"
    return is_linear or call.kind in ("Identity", "Cast")


def _activation(call: Call) -> str | None:
    operation = call.operation
    if isinstance(operation, (layers.Activation, *PROJECTIONS)):
        return ACTIVATIONS.get(operation.activation)
    if call.kind == "Softmax" and len(call.inputs) == 1:
        is_over_classes = operation.axis in (-1, len(call.outputs[0].shape) - 1)
        return "softmax" if is_over_classes else None
    return "sigmoid" if call.kind == "Sigmoid" else None
