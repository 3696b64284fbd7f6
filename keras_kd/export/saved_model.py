import contextlib
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np

from keras_kd.files import is_occupied, staged
from keras_kd.graph import hub
from keras_kd.graph.layers import all_layers
from keras_kd.graph.tracing import declared_inputs, is_readable
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import to_numpy, to_tensors


def export_saved_model(
    student: keras.Model, path: Path, signature: Nested, overwrite: bool
) -> None:
    """Writes a float32 SavedModel whose `serve` endpoint takes one structure like `signature`."""
    if is_occupied(path) and not (overwrite and (path / "saved_model.pb").is_file()):
        raise FileExistsError(
            "`filepath` must be new or empty, or a SavedModel to replace with `overwrite=True`. "
            f"Received: {path}, with overwrite={overwrite}"
        )
    with _in_float32(student), staged(path) as draft:
        _Served(student).export(str(draft), input_signature=[signature], verbose=False)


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


def largest_difference(student: keras.Model, path: Path, x: Nested) -> float:
    """How far the outputs of the reloaded file are from the student's."""
    import tensorflow as tf

    # The function does not keep its variables alive, so the loaded object must stay.
    loaded = tf.saved_model.load(str(path))
    outputs = (loaded.serve(x), _Served(student)(to_tensors(x)))
    pairs = zip(*(keras.tree.flatten(to_numpy(y)) for y in outputs), strict=True)
    return max(float(np.abs(theirs - ours).max()) for theirs, ours in pairs)


class _Served(keras.Model):
    def __init__(self, student: keras.Model) -> None:
        super().__init__(name=student.name, autocast=False, dtype="float32")
        self.student = student
        self.built = True

    def call(self, inputs: Nested) -> Nested:
        if hub.image_converter(self.student) is not None:
            inputs = hub.apply_own_preprocessing(self.student, inputs)
        return self.student(inputs, training=False)


@contextlib.contextmanager
def _in_float32(model: keras.Model) -> Iterator[None]:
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
