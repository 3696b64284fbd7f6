"""Folds inference-mode BatchNorm into the layer before it."""

from collections.abc import Collection
from dataclasses import replace

import keras
import numpy as np
from keras import KerasTensor, layers

from keras_kd.graph.graph import Call, Graph

# Exact types, because a subclass may transform its kernel before it uses it.
FOLDABLE = (
    layers.Dense,
    layers.Conv1D,
    layers.Conv2D,
    layers.Conv3D,
    layers.DepthwiseConv1D,
    layers.DepthwiseConv2D,
)


def fold_batch_norm(graph: Graph, keep: Collection[KerasTensor]) -> Graph:
    """An inference graph with private copies of the folded layers. `keep` stays computable."""
    producers, uses = graph.producers(), graph.use_counts()
    replacements: dict[Call, Call | None] = {}
    for norm in graph.calls:
        if type(norm.operation) is not layers.BatchNormalization:
            continue
        tensor = norm.inputs[0]
        linear = producers.get(tensor)
        if linear and uses[tensor] == 1 and tensor not in keep and _can_fold(linear, norm):
            replacements[linear] = None
            replacements[norm] = replace(
                linear, operation=_fold(linear, norm.operation), outputs=norm.outputs
            )
    calls = (replacements.get(call, call) for call in graph.calls)
    return replace(graph, calls=tuple(call for call in calls if call is not None))


def _can_fold(linear: Call, norm: Call) -> bool:
    layer = linear.operation
    return (
        type(layer) in FOLDABLE
        and layer.activation is keras.activations.linear
        and layer.quantization_mode is None
        and not getattr(layer, "lora_enabled", False)
        and getattr(layer, "data_format", "channels_last") == "channels_last"
        and norm.operation.axis in (-1, len(norm.outputs[0].shape) - 1)
    )


def _fold(linear: Call, norm: layers.BatchNormalization) -> keras.Layer:
    def read(variable: keras.Variable | None, default: float = 0.0) -> np.ndarray:
        return np.asarray(default if variable is None else variable.numpy(), "float64")

    layer = linear.operation
    gain = read(norm.gamma, 1.0) / np.sqrt(read(norm.moving_variance) + norm.epsilon)
    bias = (read(layer.bias) - read(norm.moving_mean)) * gain + read(norm.beta)
    kernel = read(layer.kernel)
    # A depthwise kernel spreads its output channels over its last two axes.
    kernel = (kernel.reshape(-1, gain.size) * gain).reshape(kernel.shape)

    config = layer.get_config() | {"use_bias": True, "trainable": False}
    config |= {key: "zeros" for key in config if key.endswith("_initializer")}
    folded = type(layer).from_config(config)
    folded.build(linear.inputs[0].shape)
    folded.set_weights([kernel.astype("float32"), bias.astype("float32")])
    return folded
