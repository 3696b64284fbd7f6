"""One output of the student on one batch, with its labels and the weight of each position."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import keras
from keras import ops

from keras_kd.graph.heads import Scores
from keras_kd.tasks.multi_class import MultiClass
from keras_kd.tasks.task import UNLABELLED, Labels, Task
from keras_kd.tensors import Tensor
from keras_kd.tensors.backend import to_float32
from keras_kd.tensors.grids import align_leading
from keras_kd.tensors.replica import current_replica
from keras_kd.tensors.resize import positions, resize
from keras_kd.weighting import Evidence, Weighting


@dataclass(frozen=True)
class Target:
    """All tensors but `scores` have one value for each sample, pixel or step.

    Attributes:
        weights: The sample weights times the class weights.
        present: 0 where a position is ignored or masked, else 1.
    """

    task: Task
    scores: Scores
    labels: Labels | None
    weights: Tensor
    present: Tensor

    @classmethod
    def of(
        cls,
        task: Task,
        scores: Scores,
        y: Tensor | None,
        sample_weight: Tensor | None = None,
        class_weights: Sequence[float] | None = None,
        mask: Tensor | None = None,
    ) -> "Target":
        weights = present = ops.ones(ops.shape(scores.value)[:-1], "float32")
        labels = None if y is None else task.read(y)
        if sample_weight is not None:
            weights = weights * align_leading(to_float32(sample_weight), task.rank)
        if mask is not None:
            present = present * align_leading(to_float32(mask), task.rank)
        if labels is not None:
            present = present * to_float32(labels.is_present)
            if class_weights is not None:
                by_class = ops.take(ops.array(class_weights), task.class_of(labels.values))
                weights = weights * ops.where(labels.is_labelled, by_class, 1.0)
        return cls(task, scores, labels, weights, present)

    @property
    def labelled(self) -> Tensor:
        """1 where a position counts and has a label, else 0."""
        if self.labels is None:
            return ops.zeros_like(self.present)
        return self.present * to_float32(self.labels.is_labelled)

    @functools.cached_property
    def emphasis(self) -> Tensor:
        """What to multiply by, so that a plain mean is the weighted one over present positions."""
        divisor = current_replica().divisor(ops.mean(self.present))
        return self.weights * ops.divide_no_nan(self.present, divisor)

    @property
    def counted(self) -> Tensor:
        """1 where a position is present and has some weight, else 0."""
        return to_float32(self.weights * self.present > 0)

    @property
    def classes(self) -> Tensor | None:
        """The most likely class by each label, or -1. `None` unless the task is multi-class."""
        if self.labels is None or not isinstance(self.task, MultiClass):
            return None
        return ops.where(
            self.labels.is_labelled, self.task.class_of(self.labels.values), UNLABELLED
        )

    def label_loss(self) -> Tensor:
        """The compiled loss with its own reduction, over the labelled positions."""
        assert self.labels is not None
        losses = self.task.label_loss(self.labels.values, self.scores)
        rank = max(len(losses.shape), self.task.rank)
        labelled = align_leading(self.labelled, rank)
        weights = align_leading(self.weights, rank) * labelled
        weighted = ops.where(labelled > 0, align_leading(losses, rank) * weights, 0.0)
        is_object = isinstance(self.task.loss, keras.losses.Loss)
        reduction = getattr(self.task.loss, "reduction", None) if is_object else "mean"
        replica = current_replica()
        if reduction in ("sum", "none", None):
            return ops.sum(weighted) * (replica.count / replica.copies)
        divisor = weights if reduction == "mean_with_sample_weight" else labelled
        return ops.divide_no_nan(ops.mean(weighted), replica.divisor(ops.mean(divisor)))

    def align(self, teacher: Scores) -> Scores:
        """Resizes a teacher's per-pixel output to the student's."""
        if self.task.rank == 1:
            return teacher
        return replace(
            teacher, value=resize(to_float32(teacher.value), positions(self.scores.value))
        )

    def trust(self, weighting: Weighting, teachers: Sequence[Scores] | int) -> Tensor:
        """Each teacher's weight at each position. Only a count is needed if it reads no outputs."""
        if isinstance(teachers, int):
            blank = ops.stack([ops.zeros_like(self.present)] * teachers)
            return weighting.weigh(Evidence(blank, self.emphasis))
        teachers = [self.align(scores) for scores in teachers]
        losses = [ops.zeros_like(self.present)] * len(teachers)
        if self.labels is not None:
            losses = [self.task.label_loss_by_position(self.labels.values, s) for s in teachers]
        evidence = Evidence(
            ops.where(self.labelled > 0, ops.stack(losses), 0.0),
            self.emphasis,
            ops.stack([self.task.class_logits(scores) for scores in teachers]),
            self.task.class_logits(self.scores),
        )
        weights = weighting.weigh(evidence)
        if weighting.needs_labels:
            return ops.where(self.labelled > 0, weights, 1 / len(teachers))
        return weights
