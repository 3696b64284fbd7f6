"""A step under `tf.distribute` that computes what one device would."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras

from keras_kd.data import arrays
from keras_kd.data.source import Batch
from keras_kd.devices import StrategyDevices
from keras_kd.teachers.annotation import whole_batch_size
from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.backend import any_batch_specs, to_numpy, to_tensors
from keras_kd.tensors.replica import Replica, current_replica
from keras_kd.training.lesson import Lesson
from keras_kd.training.scoreboard import OFFENDERS, Logs
from keras_kd.training.steps.tensorflow_steps import TensorFlowSteps


class ReplicaSteps(TensorFlowSteps):
    def __init__(self, model: keras.Model, lesson: Lesson, devices: StrategyDevices) -> None:
        super().__init__(model, lesson)
        self.devices = devices

    def around(self, function: Callable[..., Logs], training: bool) -> Callable[..., Logs]:
        """Replaces Keras's function, which cannot hold both XLA and several replicas."""
        step = self._compile(self.model.train_step if training else self.model.test_step)
        checked: Iterator[Nested] | None = None

        def run(iterator: Iterator[Nested]) -> Logs:
            nonlocal checked
            more = itertools.islice(iterator, self.model.steps_per_execution - 1)
            for data in itertools.chain([next(iterator)], more):
                batch = Batch(*to_tensors(tuple(Batch.of(data))))
                samples = whole_batch_size(batch.x)
                if samples is None:
                    if iterator is not checked:
                        self._require_same_batch(batch)
                        checked = iterator
                    samples = arrays.count_samples(batch)
                    if self.devices.workers > 1:
                        batch = arrays.take_samples(batch, self.devices.own_rows(samples))
                own = batch.packed()
                if self.lesson.annotates(training):
                    own = self.lesson.annotate(own, training)
                bounds = self.devices.bounds(samples) - self.devices.own_rows(samples).start
                logs = self.lesson.scoreboard.checked(step(own, *to_tensors((bounds, samples))))
            return logs

        return run

    def _loss_and_logs(self, data: Nested, training: bool) -> tuple[Tensor, Logs]:
        # The layers' own lists of losses are shared by the replicas, which take turns in them.
        weights = [(variable, variable.value) for variable in self.model.trainable_variables]
        with keras.StatelessScope(weights, collect_losses=True) as scope:
            loss, logs = self.lesson.run(data, training, scope.losses)
        for variable in (*self.model.non_trainable_variables, *self.model.metrics_variables):
            if (value := scope.get_current_value(variable)) is not None:
                variable.assign(value)
        return loss / current_replica().count, logs

    def _apply(self, gradients: list[Tensor], variables: list[keras.Variable]) -> None:
        import tensorflow as tf

        optimizer = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        if optimizer.clipnorm or optimizer.global_clipnorm or optimizer.clipvalue:
            # Keras clips ahead of its sum over the replicas, so one of them gets the whole sum.
            is_first = tf.distribute.get_replica_context().replica_id_in_sync_group == 0
            sums = current_replica().total([tf.convert_to_tensor(x) for x in gradients])
            gradients = [x * tf.cast(is_first, x.dtype) for x in sums]
        super()._apply(gradients, variables)

    def _compile(self, step: Callable[[Nested], Logs]) -> Callable[..., Logs]:
        import tensorflow as tf

        on_all = functools.partial(self._on_all_replicas, step)
        if self.model.run_eagerly:
            return on_all
        traced = tf.function(
            lambda *arguments: on_all(*arguments), autograph=False, reduce_retracing=True
        )
        # Workers' parts differ in size. One that traced alone would wait for the rest for ever.
        by_specs: dict[str, Any] = {}

        def run(data: Nested, *rest: Tensor) -> Logs:
            specs = any_batch_specs(data)
            if (key := repr(specs)) not in by_specs:
                by_specs[key] = traced.get_concrete_function(specs, *rest)
            return by_specs[key](data, *rest)

        return run

    def _on_all_replicas(
        self, step: Callable[[Nested], Logs], data: Nested, bounds: Tensor, samples: Tensor
    ) -> Logs:
        import tensorflow as tf

        strategy, count = self.devices.strategy, self.devices.count
        sizes = tf.cast(bounds[:, 1] - bounds[:, 0], "float32")
        copies = tf.reduce_sum(sizes) / tf.cast(samples, "float32")

        def part_of(index: int) -> Nested:
            with tf.device("CPU:0"):
                rows = arrays.take_samples(data, slice(bounds[index, 0], bounds[index, 1]))
            return rows, sizes[index] / tf.reduce_mean(sizes)

        def on_replica(rows: Nested, relative_size: Tensor) -> Logs:
            context = tf.distribute.get_replica_context()
            total = functools.partial(context.all_reduce, "sum")
            with Replica(count, relative_size, copies, total).running():
                logs = step(rows)
            return logs | {OFFENDERS: context.all_gather(tf.identity(logs[OFFENDERS]), axis=0)}

        parts = self.devices.for_each_replica(part_of)
        with self._xla():
            logs = strategy.experimental_local_results(strategy.run(on_replica, args=parts))[0]
        # Read from here, a metric covers all the replicas.
        whole = {name: x for name, x in self.lesson.scoreboard.values().items() if name in logs}
        return whole | {OFFENDERS: logs[OFFENDERS]}

    def _xla(self) -> contextlib.AbstractContextManager[Any]:
        """Compiles all that lies between the exchanges, which one XLA function could not hold."""
        import tensorflow as tf

        if not self.model.jit_compile:
            return contextlib.nullcontext()
        return tf.xla.experimental.jit_scope(lambda node: not node.op.startswith("Collective"))

    def _require_same_batch(self, batch: Batch) -> None:
        if self.devices.workers == 1:
            return
        digest = arrays.digest(Batch(*to_numpy(tuple(batch))).identifying())
        if len(set(self.devices.gather(digest))) > 1:
            raise ValueError(
                "`x` must give every worker the same batches, of which each takes its part. Call "
                "`keras.utils.set_random_seed` with one seed on all of them, before you make the "
                "dataset. Received: batches that differ between the workers"
            )
