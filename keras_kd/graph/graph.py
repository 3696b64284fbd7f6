"""A model as a flat list of calls, any part of which can be run."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
from keras import KerasTensor

from keras_kd.tensors import Nested, Tensor


@dataclass(frozen=True, eq=False)
class Call:
    """One call of a layer or an operation. `name` includes the models that it is nested in."""

    name: str
    operation: Any
    args: tuple[Any, ...]
    outputs: tuple[KerasTensor, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def inputs(self) -> list[KerasTensor]:
        arguments = keras.tree.flatten((self.args, self.kwargs))
        return [argument for argument in arguments if isinstance(argument, KerasTensor)]

    @property
    def is_layer(self) -> bool:
        return isinstance(self.operation, keras.Layer)

    @property
    def kind(self) -> str:
        """The class name: the classes behind `keras.ops` functions are not importable."""
        return type(self.operation).__name__

    @property
    def has_kernel(self) -> bool:
        """Whether it holds a learned matrix. Normalisation and preprocessing layers do not."""
        return self.is_layer and any(len(weight.shape) > 1 for weight in self.operation.weights)

    def run(self, values: Mapping[KerasTensor, Tensor], training: bool) -> list[Tensor]:
        args, kwargs = substitute((self.args, self.kwargs), values)
        if self.is_layer:
            kwargs["training"] = training and kwargs.get("training") is not False
        return keras.tree.flatten(self.operation(*args, **kwargs))


@dataclass(frozen=True, eq=False)
class Graph:
    """Calls in the order of execution, between structures of symbolic inputs and outputs."""

    inputs: Nested
    calls: tuple[Call, ...]
    outputs: Nested

    def producers(self) -> dict[KerasTensor, Call]:
        return {tensor: call for call in self.calls for tensor in call.outputs}

    def use_counts(self) -> Counter[KerasTensor]:
        uses = Counter(tensor for call in self.calls for tensor in call.inputs)
        return uses + Counter(keras.tree.flatten(self.outputs))

    def variables(self) -> list[keras.Variable]:
        layers = [call.operation for call in self.calls if call.is_layer]
        return list({id(v): v for layer in layers for v in layer.variables}.values())

    def path(
        self, wanted: Sequence[KerasTensor], given: Collection[KerasTensor] = ()
    ) -> list[Call]:
        """The calls that compute `wanted`, going no further back than `given`."""
        missing = {tensor for tensor in wanted if tensor not in given}
        calls = []
        for call in reversed(self.calls):
            if missing.intersection(call.outputs):
                calls.append(call)
                missing.update(tensor for tensor in call.inputs if tensor not in given)
        return calls[::-1]

    def determines(self, given: KerasTensor, wanted: Sequence[KerasTensor]) -> bool:
        """Whether `wanted` can be computed from `given` alone."""
        needed = {tensor for call in self.path(wanted, {given}) for tensor in call.inputs}
        return given in needed and needed.isdisjoint(keras.tree.flatten(self.inputs))

    def run(
        self, given: Mapping[KerasTensor, Tensor], wanted: Nested, training: bool = False
    ) -> Nested:
        values = dict(given)
        for call in self.path(keras.tree.flatten(wanted), given):
            values.update(zip(call.outputs, call.run(values, training), strict=True))
        return substitute(wanted, values)


def substitute(structure: Nested, values: Mapping[KerasTensor, Any]) -> Nested:
    """Replaces the symbolic tensors that `values` has an entry for."""
    return keras.tree.map_structure(
        lambda leaf: values.get(leaf, leaf) if isinstance(leaf, KerasTensor) else leaf, structure
    )


def like(tensor: Tensor) -> KerasTensor:
    """A new symbolic tensor of the same shape and dtype, for any batch size."""
    return KerasTensor((None, *tensor.shape[1:]), keras.backend.standardize_dtype(tensor.dtype))
