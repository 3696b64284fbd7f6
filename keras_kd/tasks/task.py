from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import keras
from keras import ops

from keras_kd.graph.heads import Scores
from keras_kd.graph.layout import Tap
from keras_kd.tensors import Tensor

UNLABELLED = -1
LossFunction = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Labels:
    """One batch of labels. A position is a sample, or one of its pixels or steps.

    Attributes:
        values: The labels, with a harmless stand-in wherever `is_labelled` is false.
        is_labelled: For each position, whether it has a label.
        is_present: For each position, whether it counts at all: false for an ignored class.
        offender: The value of a label that is out of range, or 0 if there is none.
    """

    values: Tensor
    is_labelled: Tensor
    is_present: Tensor
    offender: Tensor


@dataclass(frozen=True)
class Task:
    """One output of the student, and the loss that it was compiled with.

    Attributes:
        loss: The user's loss, or `None` for the task's usual one.
        takes_logits: Whether `loss` is given logits rather than the output itself.
        ignore_class: The label of positions that count in no term.
    """

    output: Tap
    loss: keras.losses.Loss | LossFunction | None = None
    takes_logits: bool = False
    ignore_class: int | None = None

    description: ClassVar[str]
    # A teacher that ends in this activation predicts something else.
    foreign_activation: ClassVar[str | None] = None

    @property
    def classes(self) -> int:
        return self.output.channels

    @property
    def rank(self) -> int:
        """The number of axes of a batch of positions."""
        return max(1, len(self.output.shape))

    @property
    def rule(self) -> str:
        """What a label must be."""
        raise NotImplementedError

    def read(self, y: Tensor) -> Labels:
        raise NotImplementedError

    def usual_loss(self, labels: Tensor, scores: Scores) -> Tensor:
        raise NotImplementedError

    def compare(self, loss: LossFunction, teacher: Scores, student: Scores) -> Tensor:
        """The distillation loss at each position."""
        raise NotImplementedError

    def class_logits(self, scores: Scores) -> Tensor:
        """Logits whose softmax over the last axis gives the probabilities."""
        return scores.logits

    def class_of(self, labels: Tensor) -> Tensor | None:
        """Each position's class, or `None` if the task does not give it exactly one."""
        return None

    def label_loss(self, labels: Tensor, scores: Scores) -> Tensor:
        """The compiled loss before its reduction. A few losses give one value for the batch."""
        if self.loss is None:
            return self.usual_loss(labels, scores)
        function = self.loss.call if isinstance(self.loss, keras.losses.Loss) else self.loss
        values = scores.logits if self.takes_logits else scores.prediction
        return ops.cast(function(ops.cast(labels, "float32"), values), "float32")

    def label_loss_by_position(self, labels: Tensor, scores: Scores) -> Tensor:
        losses = self.label_loss(labels, scores)
        return losses if len(losses.shape) == self.rank else self.usual_loss(labels, scores)

    def bad_label(self, value: float) -> ValueError:
        return ValueError(
            f"The labels `y` of output {self.output.name!r} must be {self.rule}. "
            f"Received: {value:g}"
        )

    def require_shape(self, y: Tensor, last_axis: tuple[int, ...]) -> None:
        wanted = (None, *self.output.shape[:-1], *last_axis)
        sizes = zip(wanted, y.shape, strict=False)
        if len(wanted) != len(y.shape) or any(
            None not in pair and pair[0] != pair[1] for pair in sizes
        ):
            raise ValueError(
                f"The labels `y` of output {self.output.name!r} must have shape {wanted} for "
                f"{self.description} with this loss. Received: shape {tuple(y.shape)}"
            )

    def with_last_axis(self, y: Tensor) -> Tensor:
        y = ops.cast(y, "float32")
        return ops.expand_dims(y, -1) if len(y.shape) == self.rank and self.classes == 1 else y


def read_probabilities(y: Tensor, is_unlabelled: Tensor) -> Labels:
    """Reads rows of values from 0 to 1."""
    is_labelled = ops.logical_not(is_unlabelled)
    values = ops.where(ops.expand_dims(is_labelled, -1), y, 0.0)
    # Mixing labels in float arithmetic can overshoot a little.
    is_valid = ops.logical_and(values > -1e-3, values < 1 + 1e-3)
    return Labels(
        values=ops.where(is_valid, values, 0.0),
        is_labelled=is_labelled,
        is_present=ops.ones_like(is_labelled),
        offender=find_offender(values, is_valid),
    )


def find_offender(y: Tensor, is_valid: Tensor) -> Tensor:
    """One invalid value, or 0. The leading zero keeps an empty batch from failing."""
    invalid = ops.concatenate([ops.zeros((1,)), ops.reshape(ops.where(is_valid, 0.0, y), (-1,))])
    return ops.take(invalid, ops.argmax(ops.cast(ops.not_equal(invalid, 0), "int32")))
