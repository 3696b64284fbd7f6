import itertools
from collections.abc import Callable, Iterator

import keras

from keras_kd.tensors import Nested, Tensor
from keras_kd.training.lesson import Lesson
from keras_kd.training.scoreboard import Logs


class TensorFlowSteps:
    def __init__(self, model: keras.Model, lesson: Lesson) -> None:
        self.model = model
        self.lesson = lesson

    def train(self, data: Nested) -> Logs:
        import tensorflow as tf

        variables = self.model.trainable_variables
        values = [variable.value for variable in variables]
        # Left to itself, the tape would record the teachers' whole forward pass.
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(values)
            loss, logs = self._loss_and_logs(data, training=True)
            loss = self.model.optimizer.scale_loss(loss)
        self._apply(tape.gradient(loss, values, unconnected_gradients="zero"), variables)
        return logs

    def test(self, data: Nested) -> Logs:
        return self._loss_and_logs(data, training=False)[1]

    def around(self, function: Callable[..., Logs], training: bool) -> Callable[..., Logs]:
        """Adds what must happen outside the compiled step to Keras's function of an iterator."""

        def run(iterator: Iterator[Nested]) -> Logs:
            if training and not self.model.optimizer.built:
                # A step that makes variables is traced twice.
                self.model.optimizer.build(self.model.trainable_variables)
            if self.lesson.annotates(training):
                # Keras does not expect a Python iterator to be at its end.
                batches = itertools.chain([next(iterator)], iterator)
                iterator = (self.lesson.annotate(data, training) for data in batches)
            return self.lesson.scoreboard.checked(function(iterator))

        return run

    def _loss_and_logs(self, data: Nested, training: bool) -> tuple[Tensor, Logs]:
        return self.lesson.run(data, training)

    def _apply(self, gradients: list[Tensor], variables: list[keras.Variable]) -> None:
        self.model.optimizer.apply(gradients, variables)
