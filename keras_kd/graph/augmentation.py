"""Separates the random layers at the front of a model from the rest of it."""

from dataclasses import replace

import keras
from keras import layers

from keras_kd.graph.graph import Call, Graph, substitute

# By class name, because keras-cv has layers of its own under the same names.
MOVES_PIXELS = {
    "RandomCrop",
    "RandomCropAndResize",
    "RandomElasticTransform",
    "RandomFlip",
    "RandomPerspective",
    "RandomRotation",
    "RandomShear",
    "RandomTranslation",
    "RandomZoom",
    "RandAugment",
    "AugMix",
}
RESIZES = (layers.Resizing, layers.CenterCrop, layers.ZeroPadding2D, layers.Cropping2D)


def split_augmentation(graph: Graph) -> tuple[list[keras.Layer], Graph]:
    """Returns the leading layers that make a random view, and the graph without them.

    Moving pixels commutes with scaling their values, so a flip may be lifted out from behind a
    `Rescaling`. A random change of values may not, and stays in the graph in that case.
    """
    chain = _leading_chain(graph)
    last_crop = max((i for i, call in enumerate(chain) if "RandomCrop" in call.kind), default=-1)
    lifted: list[Call] = []
    is_scaled = False
    for index, call in enumerate(chain):
        if isinstance(call.operation, RESIZES):
            # A crop counts in pixels, so it depends on the resizing before it.
            lifted += [call] * (index < last_crop)
        elif _moves_pixels(call.operation) or (call.kind.startswith("Random") and not is_scaled):
            lifted.append(call)
        elif call.kind != "partial":
            is_scaled = True

    bypasses: dict[keras.KerasTensor, keras.KerasTensor] = {}
    calls = []
    for call in graph.calls:
        args, kwargs = substitute((call.args, call.kwargs), bypasses)
        bypassed = replace(call, args=args, kwargs=kwargs)
        if call in lifted:
            bypasses[call.outputs[0]] = bypassed.inputs[0]
        else:
            calls.append(bypassed)
    return [call.operation for call in lifted], replace(graph, calls=tuple(calls))


def _moves_pixels(operation: object) -> bool:
    if isinstance(operation, layers.Pipeline):
        return any(_moves_pixels(layer) for layer in operation.layers)
    return type(operation).__name__ in MOVES_PIXELS


def _leading_chain(graph: Graph) -> list[Call]:
    """The unbranched run of preprocessing calls behind a model's only input."""
    inputs = keras.tree.flatten(graph.inputs)
    if len(inputs) != 1:
        return []
    uses = graph.use_counts()
    chain, tensor = [], inputs[0]
    for call in graph.calls:
        if call.inputs != [tensor] or uses[tensor] != 1 or call.has_kernel:
            break
        is_geometric = isinstance(call.operation, RESIZES) or _moves_pixels(call.operation)
        if not is_geometric and call.outputs[0].shape != tensor.shape:
            break
        chain.append(call)
        tensor = call.outputs[0]
    return chain
