"""Makes any model give its outputs and inner features in one pass."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import keras
import numpy as np
from keras import KerasTensor, ops

from keras_kd.arguments import unknown_name
from keras_kd.graph.feeding import Feeder
from keras_kd.graph.graph import Graph
from keras_kd.graph.heads import Head, Scores, expose_head, observe_activation
from keras_kd.graph.layout import Layout, Tap
from keras_kd.graph.taps import find_named, find_taps
from keras_kd.graph.tracing import is_readable, trace, trace_opaque
from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.backend import compile_inference, to_float32
from keras_kd.tensors.grids import map_to_tokens, patch_grid, tokens_to_map

Selector = str | int


class Extractor:
    """A model's graph, with the outputs and taps that were chosen in it.

    Args:
        feeder: Holds the model, and fits a batch to its inputs.
        sample: A batch of data. Only a model without a readable graph needs one.
    """

    def __init__(self, feeder: Feeder, sample: Nested = None) -> None:
        model = feeder.model
        if not model.built and isinstance(model, keras.Sequential):
            model(feeder(sample))
        self.feeder = feeder
        self.is_readable = is_readable(model)
        self.graph = trace(model) if self.is_readable else trace_opaque(model, feeder(sample))
        self.outputs = _name_outputs(self.graph)
        self.heads: list[Head] = []
        self.taps: dict[int, KerasTensor] = {}
        self._output_taps: list[Tap] = []
        self._producers = self.graph.producers()
        self._indices = {tensor: index for index, tensor in enumerate(self._producers)}
        inputs = keras.tree.flatten(self.graph.inputs)
        self._takes_images = any(len(tensor.shape) == 4 for tensor in inputs)

    def output_name(self, selector: Selector, argument: str) -> str:
        names = list(self.outputs)
        if isinstance(selector, int) and -len(names) <= selector < len(names):
            return names[selector]
        if selector not in names:
            raise unknown_name(argument, selector, names)
        return str(selector)

    def choose_outputs(self, names: Sequence[str]) -> None:
        for name in names:
            self.graph, head = expose_head(self.graph, self.outputs[name])
            self.heads.append(head)
            index = list(self.outputs).index(name)
            self._output_taps.append(Tap(index, name, self._shape(head.source)))

    def choose_taps(self, features: Sequence[Selector] | None, argument: str) -> None:
        """Takes the named outputs or layers, or finds the taps if `features` is `None`."""
        if features is None:
            tensors = find_taps(self.graph, self.sources)
        else:
            tensors = [self.select(selector, argument) for selector in features]
        self.taps = {self._indices[tensor]: tensor for tensor in tensors}

    def select(self, selector: Selector, argument: str) -> KerasTensor:
        if isinstance(selector, int) or selector in self.outputs or not self.is_readable:
            return self.outputs[self.output_name(selector, argument)]
        return find_named(self.graph, selector, argument)

    @property
    def sources(self) -> list[KerasTensor]:
        return [head.source for head in self.heads]

    @property
    def layout(self) -> Layout:
        names = {tensor: call.name for tensor, call in self._producers.items()}
        if not self.is_readable:
            names = {tensor: name for name, tensor in self.outputs.items()}
        taps = [Tap(i, names[tensor], self._shape(tensor)) for i, tensor in self.taps.items()]
        has_head = bool(taps) and self.graph.determines(self.taps[taps[-1].index], self.sources)
        return Layout(tuple(self._output_taps), tuple(taps), has_head)

    def run(self, inputs: Nested, wanted: Nested, graph: Graph, training: bool = False) -> Nested:
        """Runs a variant of the graph on inputs that the feeder made."""
        given = zip(keras.tree.flatten(graph.inputs), keras.tree.flatten(inputs), strict=True)
        return graph.run(dict(given), wanted, training)

    def as_map(self, features: Tensor) -> Tensor:
        """A tap's value in float32, with an image's patch tokens laid out as a map."""
        features = to_float32(features)
        return tokens_to_map(features) if self._takes_images else features

    def as_scores(self, values: Sequence[Tensor]) -> list[Scores]:
        values = [x if len(x.shape) > 1 else ops.expand_dims(x, -1) for x in values]
        return [Scores(head, value) for head, value in zip(self.heads, values, strict=True)]

    def run_head(self, last_map: Tensor) -> list[Scores]:
        """The outputs, had the last tap been `last_map`, which is arranged as by `as_map`."""
        tap = list(self.taps.values())[-1]
        if len(last_map.shape) > len(tap.shape) and (grid := patch_grid(tap.shape)):
            last_map = map_to_tokens(last_map, leading=grid[0])
        return self.as_scores(self.graph.run({tap: ops.cast(last_map, tap.dtype)}, self.sources))

    def observe_heads(self, x: Nested) -> None:
        """Settles, from real outputs, each activation that the graph does not show."""
        if all(head.activation for head in self.heads):
            return

        def outputs(inputs: Nested) -> list[Tensor]:
            values = self.run(inputs, self.sources, self.graph)
            return [to_float32(scores.value) for scores in self.as_scores(values)]

        run = compile_inference(outputs, self.graph.variables())
        inputs = self.feeder(x)
        # Small logits can pass for probabilities, but not on inputs this far out of range.
        runs = [run(keras.tree.map_structure(_amplifier(gain), inputs)) for gain in (1, 30, -30)]
        values = [np.concatenate(parts) for parts in zip(*runs, strict=True)]
        self.assume_activations([observe_activation(value) for value in values])

    def assume_activations(self, activations: Sequence[str | None]) -> None:
        """Fills in those that are not known yet."""
        self.heads = [
            replace(head, activation=head.activation or activation)
            for head, activation in zip(self.heads, activations, strict=True)
        ]

    def _shape(self, tensor: KerasTensor) -> tuple[int | None, ...]:
        if len(tensor.shape) > 2 and not self.feeder.has_fixed_size:
            return (*[None] * (len(tensor.shape) - 2), tensor.shape[-1])
        return tuple(tensor.shape[1:])


def _amplifier(gain: int) -> Callable[[Tensor], Tensor]:
    def amplify(x: Tensor) -> Tensor:
        if not keras.backend.is_float_dtype(x.dtype):
            return x
        # Vectors may hold token ids as floats, which must stay in range.
        return x * gain if len(x.shape) > 2 or ops.any(x != ops.floor(x)) else x

    return amplify


def _name_outputs(graph: Graph) -> dict[str, KerasTensor]:
    """Names each output by its key, else by its layer, else by its position."""
    entries = keras.tree.flatten_with_path(graph.outputs)
    producers = graph.producers()
    names = [
        producers[tensor].name.split("/")[0] if tensor in producers else "" for _, tensor in entries
    ]
    if isinstance(graph.outputs, dict) or len(set(names)) < len(names):
        names = ["/".join(map(str, path)) for path, _ in entries]
    return {name: tensor for name, (_, tensor) in zip(names, entries, strict=True)}
