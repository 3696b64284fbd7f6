"""Runs a teacher with 8-bit integer arithmetic in LiteRT."""

from collections.abc import Iterator

import keras
import numpy as np

from keras_kd.data.arrays import count_samples, take_samples
from keras_kd.export import litert
from keras_kd.export.formats import is_installed
from keras_kd.teachers.forms import Arrays, Form
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import compile_inference, on_tensorflow

# LiteRT plans its memory for one batch size, so batches go through in pieces of this many.
PIECE = 8


class Int8Form(Form):
    """Calibrated on `sample`. Inputs of any other size than the sample's run in float32."""

    runs_in_step = False

    def __init__(self, teacher: FrozenTeacher, sample: Nested) -> None:
        if not on_tensorflow():
            raise ValueError("int8 needs the TensorFlow backend")
        if not is_installed("litert"):
            raise ValueError("int8 needs the `litert` extra of keras-kd")
        super().__init__(teacher, "float32")
        self.precision = "int8"
        self._feed = compile_inference(lambda x: keras.tree.flatten(teacher.feeder(x)), [])
        inputs = self._feed(sample)
        self._shapes = [x.shape[1:] for x in inputs]
        self._keys = list(teacher.wanted())
        self._runner = litert.open_model(self._convert(inputs))

    def infer(self, x: Nested) -> Arrays:
        inputs = self._feed(x)
        if [array.shape[1:] for array in inputs] != self._shapes:
            return super().infer(x)
        results = [self._runner(piece) for piece in _pieces(inputs)]
        return {
            key: np.concatenate([result[f"output_{i}"] for result in results])[: len(inputs[0])]
            for i, key in enumerate(self._keys)
        }

    def _convert(self, inputs: list[np.ndarray]) -> bytes:
        import tensorflow as tf

        specs = [
            tf.TensorSpec((PIECE, *x.shape[1:]), x.dtype, f"input_{i}")
            for i, x in enumerate(inputs)
        ]

        def outputs(*tensors: Nested) -> Nested:
            values = self.teacher.run(tensors, self.graph)
            return {f"output_{i}": values[key] for i, key in enumerate(self._keys)}

        return litert.convert(outputs, specs, self.graph.variables(), lambda: _pieces(inputs))


def _pieces(inputs: list[np.ndarray]) -> Iterator[Arrays]:
    """Equal pieces. The last is filled up with the first samples."""
    count = count_samples(inputs)
    for start in range(0, count, PIECE):
        piece = take_samples(inputs, np.arange(start, start + PIECE) % count)
        yield {f"input_{i}": array for i, array in enumerate(piece)}
