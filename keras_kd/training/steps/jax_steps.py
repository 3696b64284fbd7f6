import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras

from keras_kd.devices import DataParallelDevices
from keras_kd.tensors import Nested, Tensor
from keras_kd.training.lesson import Lesson
from keras_kd.training.scoreboard import Logs

State = tuple[list[Tensor], ...]


class _WithTeachers(NamedTuple):
    """A batch and the teachers' weights, which as constants would be copied into the program."""

    data: Nested
    weights: list[Tensor]


class JaxSteps:
    def __init__(self, model: keras.Model, lesson: Lesson) -> None:
        self.model = model
        self.lesson = lesson

    def train(self, state: State, data: Nested) -> tuple[Logs, State]:
        import jax

        trainable, non_trainable, optimizer_state, metrics = state
        optimizer = self.model.optimizer

        def scaled_loss(trainable: list[Tensor]) -> tuple[Tensor, Any]:
            loss, *rest = self._run((trainable, non_trainable, metrics), data, training=True)
            with keras.StatelessScope(list(zip(optimizer.variables, optimizer_state, strict=True))):
                return optimizer.scale_loss(loss), rest

        gradients, (logs, updated) = jax.grad(scaled_loss, has_aux=True)(trainable)
        trainable, optimizer_state = optimizer.stateless_apply(
            optimizer_state, gradients, trainable
        )
        return logs, (trainable, updated[0], optimizer_state, updated[1])

    def test(self, state: State, data: Nested) -> tuple[Logs, State]:
        _, logs, updated = self._run(state, data, training=False)
        return logs, (state[0], *updated)

    def around(self, function: Callable[..., Any], training: bool) -> Callable[..., Any]:
        """Adds what must happen outside the compiled step to Keras's function of an iterator."""
        variables: list[keras.Variable] | None = None

        def run(state: State, iterator: Iterator[Nested]) -> tuple[Logs, State]:
            nonlocal variables
            if variables is None:
                variables = self._teacher_variables(training)
            # Keras 3.16 scans over whatever comes with a stack of batches, so there the weights
            # must be constants after all.
            if self.model.steps_per_execution == 1:
                weights = [variable.value for variable in variables]
                iterator = (_WithTeachers(data, weights) for data in iterator)
            logs, state = function(state, iterator)
            return self.lesson.scoreboard.checked(logs), state

        return run

    def _teacher_variables(self, training: bool) -> list[keras.Variable]:
        if not self.lesson.runs_teachers(training):
            return []
        # Frozen layers that the student shares come with the state.
        own = {id(variable) for variable in self.model.variables}
        return [v for v in self.lesson.wiring.panel.variables() if id(v) not in own]

    def _run(self, state: State, data: Nested, training: bool) -> tuple[Tensor, Logs, State]:
        model = self.model
        groups = [model.trainable_variables, model.non_trainable_variables, model.metrics_variables]
        mapping = list(zip(itertools.chain(*groups), itertools.chain(*state), strict=True))
        if isinstance(data, _WithTeachers):
            mapping += zip(self._teacher_variables(training), data.weights, strict=True)
            data = data.data
        with keras.StatelessScope(mapping, collect_losses=True) as scope:
            loss, logs = self._loss_and_logs(data, training)
        return (
            loss,
            logs,
            tuple([scope.get_current_value(v) for v in group] for group in groups[1:]),
        )

    def _loss_and_logs(self, data: Nested, training: bool) -> tuple[Tensor, Logs]:
        return self.lesson.run(data, training)


class DataParallelSteps(JaxSteps):
    def __init__(self, model: keras.Model, lesson: Lesson, devices: DataParallelDevices) -> None:
        super().__init__(model, lesson)
        self.devices = devices

    def around(self, function: Callable[..., Any], training: bool) -> Callable[..., Any]:
        run = super().around(function, training)
        # Keras 3.16 stacks the batches of one execution, along what would be taken for samples.
        if self.model.steps_per_execution > 1:
            return run
        return lambda state, iterator: run(state, map(self.devices.place, iterator))

    def _loss_and_logs(self, data: Nested, training: bool) -> tuple[Tensor, Logs]:
        return self.devices.spread(lambda batch: self.lesson.run(batch, training))(data)
