"""Label losses on logits, for any number of leading axes."""

from keras import ops

from keras_kd.tensors import Tensor


def is_distribution(labels: Tensor, logits: Tensor) -> bool:
    """Whether the labels have a class axis, as one-hot and mixup labels do."""
    return len(labels.shape) == len(logits.shape) and labels.shape[-1] != 1


def class_distribution(labels: Tensor, logits: Tensor) -> Tensor:
    """Labels of any form as float32 distributions. An index out of range gives zeros."""
    if is_distribution(labels, logits):
        return ops.cast(labels, "float32")
    if len(labels.shape) < len(logits.shape):
        labels = ops.expand_dims(labels, -1)
    return ops.cast(ops.equal(ops.cast(labels, "int32"), ops.arange(logits.shape[-1])), "float32")


def cross_entropy(distribution: Tensor, logits: Tensor) -> Tensor:
    return -ops.sum(distribution * ops.log_softmax(logits), axis=-1)


def binary_cross_entropy(labels: Tensor, logits: Tensor) -> Tensor:
    return ops.mean(ops.softplus(logits) - labels * logits, axis=-1)
