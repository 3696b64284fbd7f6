"""The metrics that the user compiled with, kept from seeing unlabelled or ignored positions."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_kd.tasks.target import Target
from keras_kd.tensors import Tensor
from keras_kd.tensors.replica import current_replica
from keras_kd.training.per_output import per_output
from keras_kd.training.supervision import Compilation


class OutputMetrics:
    """One output's plain metrics, or its weighted ones.

    A compiled model of its own turns names such as `"accuracy"` into metrics, in the container in
    which callbacks look up whether a metric should rise or fall.
    """

    def __init__(self, metrics: Any, index: int, prefix: str, is_weighted: bool) -> None:
        self.index, self.prefix, self.is_weighted = index, prefix, is_weighted
        self._model = keras.Model(name="metrics", dtype="float32")
        self._model.compile(None, metrics=keras.tree.flatten(metrics), jit_compile=False)
        self.container = self._model.metrics[-1]

    def build(self, target: Target) -> None:
        """Some metrics make their variables on the first update, which JAX cannot do in a step."""
        if target.labels is not None and not self.container.built:
            self._model.compute_metrics(None, target.labels.values, target.scores.prediction)
            self.container.reset_state()

    def update(self, target: Target) -> dict[str, Tensor]:
        if target.labels is None:
            return {}
        weights = target.labelled * target.weights if self.is_weighted else target.labelled
        weights = weights / current_replica().copies
        prediction = target.scores.prediction
        for metric in self.container.metrics:
            y = target.labels.values
            # Training labels may be mixed rows where validation labels are integers.
            if isinstance(metric, keras.metrics.SparseCategoricalAccuracy):
                y = target.task.class_of(y)
            elif (
                isinstance(metric, keras.metrics.CategoricalAccuracy)
                and len(y.shape) == target.task.rank
            ):
                y = ops.one_hot(y, target.task.classes)
            # Metrics with thresholds want a weight for each unit, the others for each position.
            is_by_unit = hasattr(metric, "thresholds") and len(y.shape) > target.task.rank
            metric.update_state(
                y, prediction, sample_weight=weights[..., None] if is_by_unit else weights
            )
        return self.results()

    def results(self) -> dict[str, Tensor]:
        results = self.container.result() if self.container.built else {}
        return {self.prefix + name: value for name, value in results.items()}


def make_metrics(compilation: Compilation, names: Sequence[str]) -> list[OutputMetrics]:
    groups = []
    for argument in ("metrics", "weighted_metrics"):
        metrics = getattr(compilation, argument)
        if metrics and not isinstance(metrics, (list, tuple, dict)):
            raise ValueError(f"`{argument}` must be a list or a dict. Received: {metrics!r}")
        if not metrics:
            continue
        entries = [metrics] if len(names) == 1 else per_output(metrics, names, argument)
        for index, (name, entry) in enumerate(zip(names, entries, strict=True)):
            if entry:
                prefix = f"{name}_" if len(names) > 1 else ""
                groups.append(OutputMetrics(entry, index, prefix, argument == "weighted_metrics"))
    return groups
