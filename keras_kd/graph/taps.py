"""Chooses the inner tensors that stand for a model's features."""

import itertools
from collections.abc import Sequence

import keras
from keras import KerasTensor

from keras_kd.arguments import unknown_name
from keras_kd.graph.graph import Call, Graph

_NOT_FEATURES = ("Dropout", "Padding", "Cropping", "Noise", "partial")


def find_taps(graph: Graph, logits: Sequence[KerasTensor]) -> list[KerasTensor]:
    """The stem's output, the end of each stage and the last map. Empty if there are none."""
    calls = graph.path(logits)
    if any(getattr(call.operation, "data_format", None) == "channels_first" for call in calls):
        return []
    kernels = [index for index, call in enumerate(calls) if call.has_kernel]
    if len(kernels) < 2:
        return []
    waists = _waists(graph, calls, logits)
    end = len(calls) if _is_backbone(calls[kernels[-1] :]) else kernels[-1]
    body = [i for i in range(kernels[0], end) if _is_feature(calls[i])]
    last = _last_map(calls, [i for i in body if i in waists], waists)
    if last is None:
        return []
    # A last vector, such as a recurrent layer's, may follow sequences or images.
    ranks = (len(_positions(calls[last])), len(_positions(calls[last])) or 1, 2)
    body = [i for i in body if i <= last and len(_positions(calls[i])) in ranks]
    ends = _stage_ends(calls, [i for i in body if i in waists])
    if len(ends) == 1:
        # Long skip connections, as in a U-Net, leave no waist between the stages.
        ends = _stage_ends(calls, body)
    second_kernel = min(kernels[1], last + 1)
    stem = [
        i for i in body if i < second_kernel and _positions(calls[i]) == _positions(calls[body[0]])
    ]
    chosen: list[int] = []
    for index in sorted({*stem[-1:], *ends}):
        if not chosen or any(call.has_kernel for call in calls[chosen[-1] + 1 : index + 1]):
            chosen.append(index)
        elif index == last:
            chosen[-1] = index
    return [calls[index].outputs[0] for index in chosen]


def find_named(graph: Graph, name: str, argument: str) -> KerasTensor:
    """The output of the layer or nested model called `name`, or `"outer/inner"` if ambiguous."""
    outputs: dict[str, KerasTensor] = {}
    for call in graph.calls:
        parts = call.name.split("/")
        # A nested model's output is that of its last call.
        outputs.update({"/".join(parts[:end]): call.outputs[0] for end in range(1, len(parts) + 1)})
    matches = [name] if name in outputs else [p for p in outputs if p.endswith(f"/{name}")]
    if not matches:
        raise unknown_name(argument, name, outputs)
    if len(matches) > 1:
        raise ValueError(f"`{argument}` must name one layer. Received: {name!r}, one of {matches}.")
    return outputs[matches[0]]


def _waists(graph: Graph, calls: list[Call], logits: Sequence[KerasTensor]) -> set[int]:
    """The calls through whose output everything passes on its way to the logits."""
    last_use = {tensor: index for index, call in enumerate(calls) for tensor in call.inputs}
    last_use.update(dict.fromkeys(logits, len(calls)))
    live = {tensor for tensor in keras.tree.flatten(graph.inputs) if tensor in last_use}
    waists = set()
    for index, call in enumerate(calls):
        live = {tensor for tensor in (*live, *call.outputs) if last_use.get(tensor, -1) > index}
        if live == {call.outputs[0]}:
            waists.add(index)
    return waists


def _is_backbone(tail: list[Call]) -> bool:
    """Whether the calls from the last kernel on finish a map, rather than a prediction."""
    closes_block = any("Normalization" in c.kind or c.kind in ("Add", "ReLU") for c in tail)
    return closes_block and bool(_positions(tail[-1]))


def _is_feature(call: Call) -> bool:
    output = call.outputs[0]
    return (
        "float" in output.dtype
        and len(output.shape) > 1
        and output.shape[-1] is not None
        and not any(word in call.kind for word in _NOT_FEATURES)
    )


def _positions(call: Call) -> tuple[int | None, ...]:
    return tuple(call.outputs[0].shape[1:-1])


def _last_map(calls: list[Call], candidates: list[int], waists: set[int]) -> int | None:
    """The last tensor that has positions, or else the last hidden vector."""
    # Pooling that keeps its axes, as in MobileNetV3, also ends the maps.
    unpooled = itertools.takewhile(lambda i: not calls[i].kind.startswith("Global"), candidates)
    maps = [index for index in unpooled if _positions(calls[index])]
    if maps:
        following = min((index for index in waists if index > maps[-1]), default=len(calls) - 1)
        is_learned = any(call.has_kernel for call in calls[maps[-1] + 1 : following + 1])
        # What a recurrent or attention layer makes of a sequence says more than the sequence.
        if not is_learned or _positions(calls[following]) or following > candidates[-1]:
            return maps[-1]
    return candidates[-1] if candidates else None


def _stage_ends(calls: list[Call], candidates: list[int]) -> list[int]:
    """The last candidate of each run that has the same size."""
    stages = itertools.groupby(candidates, key=lambda index: _positions(calls[index]))
    return [list(stage)[-1] for _, stage in stages]
