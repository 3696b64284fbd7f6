import keras
from keras import ops

from keras_kd.graph.heads import Scores
from keras_kd.losses.cross_entropy import cross_entropy
from keras_kd.tasks.task import (
    UNLABELLED,
    Labels,
    LossFunction,
    Task,
    find_offender,
    read_probabilities,
)
from keras_kd.tensors import Tensor


class MultiClass(Task):
    """One class for each sample, pixel or step: integer, one-hot or mixed labels."""

    description = "multi-class classification"
    foreign_activation = "sigmoid"

    @property
    def rule(self) -> str:
        return (
            f"classes from 0 to {self.classes - 1} or rows of probabilities, "
            f"or {UNLABELLED} where there is no label"
        )

    def read(self, y: Tensor) -> Labels:
        y = ops.cast(y, "float32")
        if len(y.shape) == self.rank + 1 and y.shape[-1] == 1:
            y = ops.squeeze(y, -1)
        is_dense = len(y.shape) > self.rank
        if self.takes_logits:
            is_dense = not isinstance(self.loss, keras.losses.SparseCategoricalCrossentropy)
        self.require_shape(y, (self.classes,) if is_dense else ())
        if is_dense:
            # One-hot encoding turns the label -1 into a row of zeros.
            is_blank = ops.logical_or(ops.all(y == UNLABELLED, axis=-1), ops.all(y == 0, axis=-1))
            return read_probabilities(y, is_blank)

        is_present = ops.ones_like(y, "bool")
        if self.ignore_class is not None:
            is_present = ops.not_equal(y, self.ignore_class)
        is_claimed = ops.logical_and(is_present, ops.not_equal(y, UNLABELLED))
        is_class = ops.equal(y, ops.clip(ops.floor(y), 0, self.classes - 1))
        is_labelled = ops.logical_and(is_claimed, is_class)
        return Labels(
            values=ops.cast(ops.where(is_labelled, y, 0.0), "int32"),
            is_labelled=is_labelled,
            is_present=is_present,
            offender=find_offender(y, ops.equal(is_labelled, is_claimed)),
        )

    def usual_loss(self, labels: Tensor, scores: Scores) -> Tensor:
        if len(labels.shape) > self.rank:
            return cross_entropy(labels, scores.logits)
        return ops.sparse_categorical_crossentropy(labels, scores.logits, from_logits=True)

    def compare(self, loss: LossFunction, teacher: Scores, student: Scores) -> Tensor:
        return loss(teacher.logits, student.logits)

    def class_of(self, labels: Tensor) -> Tensor:
        return ops.argmax(labels, axis=-1) if len(labels.shape) > self.rank else labels
