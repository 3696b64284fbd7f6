from typing import Any

import keras
from keras import ops

from keras_kd.tensors import Tensor


class StructureLoss(keras.losses.Loss):
    """Compares something of two maps that does not depend on their widths, so needs no adapter.

    Args:
        **kwargs: `name`, `reduction` and `dtype`, as for any Keras loss.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})

    def require_shapes(
        self, teacher: tuple[int | None, ...], student: tuple[int | None, ...]
    ) -> None:
        """Raises if it cannot compare maps of these shapes, which have no batch axis."""


def unit_rows(rows: Tensor) -> Tensor:
    """Each row with length 1. A row of zeros stays as it is."""
    # Rows of squares would overflow when they are squared again.
    largest = ops.stop_gradient(ops.max(ops.abs(rows), axis=-1, keepdims=True))
    rows = ops.divide_no_nan(rows, largest)
    return rows * ops.rsqrt(ops.maximum(ops.sum(ops.square(rows), axis=-1, keepdims=True), 0.5))


def mean_over_present(values: Tensor, mask: Tensor) -> Tensor:
    """The mean over the last axis, which runs over the samples, of those where `mask` is 1."""
    return ops.sum(values * mask, axis=-1) / ops.maximum(ops.sum(mask), 1.0)
