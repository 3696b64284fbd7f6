"""The forms in which a teacher can run: each is private, and leaves the user's model as it is."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from keras_kd.devices import current_devices
from keras_kd.graph.casting import cast_graph
from keras_kd.graph.folding import fold_batch_norm
from keras_kd.graph.graph import Call
from keras_kd.graph.layers import private_copy
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.backend import compile_inference, preserved_random_state

Arrays = dict[str, np.ndarray]


class Form:
    """A graph with its BatchNorm folded, in a float precision or, for `None`, the teacher's own."""

    runs_in_step = True

    def __init__(self, teacher: FrozenTeacher, precision: str | None) -> None:
        self.teacher = teacher
        self.precision = precision
        with preserved_random_state():
            graph = teacher.extractor.graph
            graph = fold_batch_norm(graph, keep=list(teacher.wanted().values()))
            graph = graph if precision is None else cast_graph(graph, precision)
            self.graph = replace(graph, calls=tuple(map(_on_every_device, graph.calls)))

    def __call__(self, x: Nested) -> dict[str, Tensor]:
        """Runs inside a compiled step."""
        return self.teacher.run(self.teacher.feeder(x), self.graph)

    def infer(self, x: Nested) -> Arrays:
        """Runs by itself, from arrays to arrays."""
        return self._compiled(x)

    @functools.cached_property
    def _compiled(self) -> Callable[[Nested], Arrays]:
        return compile_inference(current_devices().spread(self), self.graph.variables())


def _on_every_device(call: Call) -> Call:
    """Weights that were loaded outside the scope would travel to each device at every step."""
    if call.is_layer and not all(map(current_devices().is_on_all, call.operation.variables)):
        # A layer without a config cannot be copied. It still runs, only more slowly.
        with contextlib.suppress(ValueError, TypeError, NotImplementedError):
            return replace(call, operation=private_copy(call.operation))
    return call
