"""The running figures of `fit` and `evaluate`."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import keras
from keras import ops

from keras_kd.tasks.target import Target
from keras_kd.tasks.task import Task
from keras_kd.tensors import Tensor
from keras_kd.tensors.replica import current_replica
from keras_kd.training.user_metrics import OutputMetrics

OFFENDERS = "label_offenders"
Logs = dict[str, Tensor]


class Offenders(keras.Metric):
    """Carries a label that is out of range from a compiled step, which cannot raise, to Python."""

    def __init__(self, outputs: int) -> None:
        super().__init__(name=OFFENDERS, dtype="float32")
        self.values = self.add_variable((outputs,), "zeros", name="values")
        self.unread: Tensor | None = None

    def reset_state(self) -> None:
        super().reset_state()
        self.unread = None

    def update_state(self, found: Tensor) -> None:
        earlier = self.result()
        self.values.assign(ops.where(ops.equal(earlier, 0), found, earlier))

    def result(self) -> Tensor:
        return ops.convert_to_tensor(self.values)


class Scoreboard:
    """The means of the distiller's own figures, and the user's metrics."""

    def __init__(
        self,
        names: Iterable[str],
        user_metrics: list[OutputMetrics],
        layer_metrics: list[keras.Metric],
        tasks: Sequence[Task],
    ) -> None:
        self.means = {name: keras.metrics.Mean(name="mean", dtype="float32") for name in names}
        self.user_metrics = user_metrics
        self.layer_metrics = layer_metrics
        self.tasks = tasks
        self.offenders = Offenders(len(tasks))

    @property
    def metrics(self) -> list[keras.Metric]:
        containers = [group.container for group in self.user_metrics]
        return [*self.means.values(), *containers, *self.layer_metrics, self.offenders]

    def update(
        self, figures: Mapping[str, tuple[Tensor, Tensor]], targets: Sequence[Target]
    ) -> Logs:
        """Takes each figure with its weight in the running mean, and returns the logs."""
        for name, (value, weight) in figures.items():
            self.means[name].update_state(value, sample_weight=weight / current_replica().copies)
        logs = {name: self.means[name].result() for name in figures}
        for group in self.user_metrics:
            _merge(logs, group.update(targets[group.index]))
        found = [ops.zeros(()) if t.labels is None else t.labels.offender for t in targets]
        self.offenders.update_state(ops.stack(found))
        return logs | self._layer_results() | {OFFENDERS: self.offenders.result()}

    def results(self) -> Logs:
        self._check_labels(later=None)
        return self.values()

    def values(self) -> Logs:
        results = {name: mean.result() for name, mean in self.means.items()}
        for group in self.user_metrics:
            _merge(results, group.results())
        return results | self._layer_results()

    def checked(self, logs: Logs) -> Logs:
        """A step's logs for the user, unless the step before it met a bad label."""
        logs = dict(logs)
        self._check_labels(later=logs.pop(OFFENDERS))
        return logs

    def _check_labels(self, later: Tensor | None) -> None:
        """Reading a step's finding at once would leave a GPU idle while the next is prepared."""
        found, self.offenders.unread = self.offenders.unread, later
        if found is not None:
            # Several replicas' findings follow one another.
            for task, offender in zip(itertools.cycle(self.tasks), ops.convert_to_numpy(found)):
                if offender:
                    self.offenders.unread = None
                    raise task.bad_label(float(offender))

    def _layer_results(self) -> Logs:
        return {metric.name: metric.result() for metric in self.layer_metrics}


def _merge(logs: Logs, more: Mapping[str, Tensor]) -> None:
    """A weighted metric gives way to a plain one of the same name, as in Keras."""
    logs.update({f"weighted_{name}" if name in logs else name: x for name, x in more.items()})
