"""Turns a Keras model into a `Graph`, with its nested models opened."""

import functools
from dataclasses import replace
from typing import Any

import keras
from keras import KerasTensor, ops

from keras_kd.graph.graph import Call, Graph, like, substitute
from keras_kd.tensors import Nested

# Stages are told apart by their sizes, so an open size gets a value while the graph is read.
PROBE_SIZE = 224


def is_readable(model: Any) -> bool:
    """Whether calling the model does exactly what its graph of layers says."""
    if isinstance(model, keras.Sequential):
        is_plain = type(model).call is keras.Sequential.call
        return is_plain and len(getattr(model, "outputs", ())) == 1
    return isinstance(model, keras.Model) and type(model).call is _functional_class().call


def declared_inputs(model: keras.Model) -> Nested:
    """The symbolic inputs of a readable model, in the structure that it takes."""
    return model.inputs[0] if isinstance(model, keras.Sequential) else model.input


def trace(model: keras.Model) -> Graph:
    """Reads a model for which `is_readable` holds."""
    return _Tracer(prefix="").trace(model, [_probe(tensor) for tensor in model.inputs])


def trace_opaque(model: keras.Layer, sample: Nested) -> Graph:
    """Describes any other model as a single call, by running it on a sample batch."""
    inputs = keras.tree.map_structure(like, sample)
    outputs = keras.tree.map_structure(like, model(sample, training=False))
    call = Call(model.name, model, (inputs,), tuple(keras.tree.flatten(outputs)))
    return Graph(inputs, (call,), outputs)


@functools.cache
def _functional_class() -> type[keras.Model]:
    tensor = keras.Input((1,), name="input")
    return type(keras.Model(tensor, tensor, name="identity"))


def _keras_obeys_recorded_flag() -> bool:
    """Before 3.16, a Functional model overrides the `training` in `layer(x, training=False)`."""
    return tuple(map(int, keras.version().split(".")[:2])) >= (3, 16)


def _probe(tensor: KerasTensor) -> KerasTensor:
    *leading, last = tensor.shape
    sizes = [size or PROBE_SIZE for size in leading[1:]]
    if len(leading) == 1:
        last = last or PROBE_SIZE
    return KerasTensor((None, *sizes, last) if leading else (None,), tensor.dtype)


class _StandIn(keras.Operation):
    """Takes a layer's place in the replayed graph, so that the user's layer gains no node."""

    def __init__(self, operation: Any, name: str) -> None:
        super().__init__(name=name)
        self.operation = operation

    def call(self, *args: Any, **kwargs: Any) -> Nested:
        return self.operation(*args, **kwargs)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Nested:
        try:
            return self.operation.compute_output_spec(*args, **kwargs)
        except (TypeError, ValueError, RuntimeError):
            # The quick way skips the casts of `Layer.__call__`, on which some layers rely.
            return super().compute_output_spec(*args, **kwargs)


class _Inlined(_StandIn):
    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Nested:
        outputs = self.operation.outputs
        is_singleton = isinstance(outputs, (list, tuple)) and len(outputs) == 1
        return keras.tree.map_structure(like, outputs[0] if is_singleton else outputs)


class _Tracer:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.calls: list[Call] = []
        self.aliases: dict[KerasTensor, KerasTensor] = {}

    def trace(self, model: keras.Model, specs: list[KerasTensor]) -> Graph:
        declared = declared_inputs(model)
        results = model.outputs[0] if isinstance(model, keras.Sequential) else model.output
        flat_inputs = [
            keras.Input(batch_shape=spec.shape, dtype=tensor.dtype, name=tensor.name)
            for spec, tensor in zip(specs, model.inputs, strict=True)
        ]
        inputs = keras.tree.pack_sequence_as(declared, flat_inputs)
        # `clone_model` would construct and compile a subclass, so it gets a plain model.
        replay = keras.models.clone_model(
            keras.Model(declared, results, name=model.name),
            input_tensors=inputs,
            clone_function=lambda operation: operation,
            call_function=self.record,
        )
        return Graph(inputs, tuple(self.calls), substitute(replay.output, self.aliases))

    def record(self, operation: Any, /, *args: Any, **kwargs: Any) -> Nested:
        unique_name = f"call_{len(self.calls)}_{len(self.aliases)}"
        is_pinned = kwargs.pop("training", None) is False and _keras_obeys_recorded_flag()
        flag = {"training": False} if is_pinned else {}
        if _can_inline(operation, args, kwargs):
            return self.inline(operation, args[0], unique_name, flag)
        outputs = _StandIn(operation, unique_name)(*args, **kwargs)
        args, kwargs = substitute((args, kwargs | flag), self.aliases)
        flat_outputs = tuple(keras.tree.flatten(outputs))
        self.calls.append(Call(self.prefix + operation.name, operation, args, flat_outputs, kwargs))
        return outputs

    def inline(
        self, model: keras.Model, inputs: Nested, unique_name: str, flag: dict[str, bool]
    ) -> Nested:
        given = keras.tree.flatten(substitute(inputs, self.aliases))
        inner = _Tracer(f"{self.prefix}{model.name}/").trace(model, given)
        links = {}
        for own, outer in zip(keras.tree.flatten(inner.inputs), given, strict=True):
            if own.dtype == outer.dtype:
                links[own] = outer
            else:
                cast = functools.partial(ops.cast, dtype=own.dtype)
                self.calls.append(Call(f"{self.prefix}{model.name}/cast", cast, (outer,), (own,)))
        for call in inner.calls:
            args, kwargs = substitute((call.args, call.kwargs), links)
            self.calls.append(
                replace(call, args=args, kwargs=kwargs | flag if call.is_layer else kwargs)
            )
        outputs = _Inlined(inner, unique_name)(inputs)
        results = keras.tree.flatten(substitute(inner.outputs, links))
        self.aliases.update(zip(keras.tree.flatten(outputs), results, strict=True))
        return outputs


def _can_inline(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if not is_readable(model) or len(args) != 1 or model.activity_regularizer is not None:
        return False
    given = keras.tree.flatten(args[0])
    return (
        all(value is None for value in keras.tree.flatten(kwargs))
        and isinstance(args[0], dict) == isinstance(declared_inputs(model), dict)
        and all(isinstance(tensor, KerasTensor) for tensor in given)
        and [len(tensor.shape) for tensor in given] == [len(own.shape) for own in model.inputs]
    )
