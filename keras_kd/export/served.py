"""The student as every exported file presents it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np

from keras_kd.graph import hub
from keras_kd.graph.layers import all_layers
from keras_kd.graph.tracing import declared_inputs, is_readable
from keras_kd.tensors import Nested, Tensor

Arrays = dict[str, np.ndarray]
# Runs a file in its own runtime, from named inputs to named outputs.
Runner = Callable[[Arrays], Arrays]


class Served(keras.Model):
    """The student in inference mode, behind any keras-hub preprocessing of its images."""

    def __init__(self, student: keras.Model) -> None:
        super().__init__(name=student.name, autocast=False, dtype="float32")
        self.student = student
        self.built = True

    def call(self, inputs: Nested) -> Nested:
        if hub.image_converter(self.student) is not None:
            inputs = hub.apply_own_preprocessing(self.student, inputs)
        return self.student(inputs, training=False)


class Signature:
    """A structure of `keras.InputSpec`s, with a name for each."""

    def __init__(self, structure: Nested) -> None:
        self.structure = structure
        specs = keras.tree.flatten(structure)
        self.specs = {spec.name or f"input_{i}": spec for i, spec in enumerate(specs)}

    def pack(self, inputs: Arrays) -> Nested:
        return keras.tree.pack_sequence_as(self.structure, [inputs[name] for name in self.specs])

    def tensor_specs(self) -> list[Any]:
        import tensorflow as tf

        return [tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in self.specs.items()]

    def flat_call(self, model: Callable[[Nested], Nested]) -> Callable[..., dict[str, Tensor]]:
        """For the converters, which know no structures."""
        return lambda *x: name_outputs(model(self.pack(dict(zip(self.specs, x, strict=True)))))


def name_outputs(outputs: Nested) -> dict[str, Tensor]:
    if isinstance(outputs, dict) and not any(map(keras.tree.is_nested, outputs.values())):
        return dict(outputs)
    return {f"output_{i}": output for i, output in enumerate(keras.tree.flatten(outputs))}


def serving_signature(student: keras.Model, traced: Nested) -> Nested:
    """The student's inputs for any batch size. `traced` are those that it was last seen with."""
    if hub.image_converter(student) is not None:
        channels = student.inputs[0].shape[-1]
        return keras.InputSpec("float32", (None, None, None, channels), name="images")
    if is_readable(student):
        return keras.tree.map_structure(
            lambda x: keras.InputSpec(x.dtype, (None, *x.shape[1:]), name=x.name),
            declared_inputs(student),
        )
    if traced is None:
        raise ValueError(
            "`input_signature` must be given, or `prepare(x)` called, for a subclassed student "
            "that has seen no data. Received: input_signature=None"
        )
    return keras.tree.map_structure(lambda x: keras.InputSpec(x.dtype, x.shape), traced)


@contextlib.contextmanager
def in_float32(model: keras.Model) -> Iterator[None]:
    """Mixed precision keeps its variables in float32, so only the policies have to change."""
    mixed = [
        (x, x.dtype_policy) for x in all_layers(model) if x.dtype_policy.name.startswith("mixed")
    ]
    try:
        for layer, _ in mixed:
            layer.dtype_policy = "float32"
        yield
    finally:
        for layer, policy in mixed:
            layer.dtype_policy = policy
