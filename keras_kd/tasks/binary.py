from keras import ops

from keras_kd.graph.heads import Scores
from keras_kd.losses.cross_entropy import binary_cross_entropy
from keras_kd.tasks.task import UNLABELLED, Labels, LossFunction, Task, read_probabilities
from keras_kd.tensors import Tensor


class Binary(Task):
    """One yes or no for each unit of the output: binary and multi-label classification."""

    description = "binary or multi-label classification"
    foreign_activation = "softmax"

    @property
    def rule(self) -> str:
        return f"from 0 to 1 for {self.description}, or all {UNLABELLED} where there is no label"

    def read(self, y: Tensor) -> Labels:
        y = self.with_last_axis(y)
        self.require_shape(y, (self.classes,))
        return read_probabilities(y, ops.all(ops.equal(y, UNLABELLED), axis=-1))

    def usual_loss(self, labels: Tensor, scores: Scores) -> Tensor:
        return binary_cross_entropy(labels, scores.logits)

    def compare(self, loss: LossFunction, teacher: Scores, student: Scores) -> Tensor:
        return ops.mean(loss(self.class_logits(teacher), self.class_logits(student)), axis=-1)

    def class_logits(self, scores: Scores) -> Tensor:
        # A sigmoid of z is a softmax of (0, z), so every loss on logits applies to each unit.
        return ops.stack([ops.zeros_like(scores.logits), scores.logits], axis=-1)

    def class_of(self, labels: Tensor) -> Tensor | None:
        return ops.cast(labels[..., 0] > 0.5, "int32") if self.classes == 1 else None
