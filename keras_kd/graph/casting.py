"""Rewrites an inference graph to compute in another precision."""

from dataclasses import replace

import keras

from keras_kd.graph.graph import Call, Graph
from keras_kd.graph.layers import all_layers, private_copy


def cast_graph(graph: Graph, dtype: str) -> Graph:
    """A graph of private layers that compute in `dtype`, where the given ones do not.

    A half precision spares the preprocessing and the last projection, which cost little and
    whose values are the most sensitive to rounding.
    """
    kernels = [index for index, call in enumerate(graph.calls) if call.has_kernel]
    if dtype == "float32":
        span = range(len(graph.calls))
    elif len(kernels) > 1:
        span = range(kernels[0], kernels[-1])
    else:
        span = range(kernels[0], kernels[0] + 1) if kernels else range(0)
    calls = [_cast(call, dtype) if i in span else call for i, call in enumerate(graph.calls)]
    return replace(graph, calls=tuple(calls))


def _cast(call: Call, dtype: str) -> Call:
    if not call.is_layer or not any("float" in tensor.dtype for tensor in call.outputs):
        return call
    if all(layer.compute_dtype == dtype for layer in all_layers(call.operation)):
        return call
    copy = private_copy(call.operation)
    for layer in all_layers(copy):
        layer.dtype_policy = keras.DTypePolicy(dtype if dtype == "float32" else f"mixed_{dtype}")
    return replace(call, operation=copy)
