from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from keras_kd.objectives.projection import add_projection
from keras_kd.teachers.signals import MapStatistics
from keras_kd.tensors import Tensor
from keras_kd.tensors.grids import flatten_positions, with_rank_of
from keras_kd.tensors.replica import current_replica
from keras_kd.tensors.resize import (
    Size,
    adaptive_matrix,
    is_static,
    multiply_axis,
    positions,
    resize,
)

EPSILON = 1e-5
MOMENTUM = 0.9


class Adapter(keras.Layer):
    """`ReLU(BatchNorm(Conv1x1(resize(map))))`: a student's map in the shape of a teacher's.

    The convolution has no bias, since BatchNorm would subtract it again.

    Attributes:
        scale: The root mean square of the teacher's map, or 0 until it is measured.
        floor: 0 for the ReLU, or the lowest float where the teacher's map is signed.
    """

    def __init__(self, student_channels: int, teacher_channels: int, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.kernel = add_projection(self, "kernel", student_channels, teacher_channels)
        shape = (teacher_channels,)
        self.gamma = self.add_weight(shape, "ones", name="gamma")
        self.beta = self.add_weight(shape, "zeros", name="beta")
        self.moving_mean = self.add_weight(shape, "zeros", trainable=False, name="moving_mean")
        self.moving_variance = self.add_weight(
            shape, "ones", trainable=False, name="moving_variance"
        )
        self.scale = self.add_weight((), "zeros", trainable=False, name="scale")
        self.floor = self.add_weight((), "zeros", trainable=False, name="floor")
        self.built = True

    def calibrate(self, statistics: MapStatistics, normalize: bool) -> None:
        self.scale.assign(statistics.scale if normalize else 1.0)
        self.floor.assign(np.finfo("float32").min if statistics.is_signed else 0.0)

    def adapt(self, x: Tensor, sizes: Sequence[Size], training: bool) -> Tensor:
        x = with_rank_of(x, tuple(sizes))
        # All but the ReLU commutes with growing the map, so it is done while the map is small.
        pairs = zip(positions(x), sizes, strict=True)
        x = resize(x, [min(pair) if is_static(*pair) else pair[1] for pair in pairs])
        rows = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), self.kernel)
        x = ops.reshape(rows, (-1, *positions(x), rows.shape[-1]))

        mean, variance = self.moving_mean, self.moving_variance
        if training:
            mean, variance = _moments_once_resized(x, sizes)
            self.moving_mean.assign(MOMENTUM * self.moving_mean + (1 - MOMENTUM) * mean)
            self.moving_variance.assign(MOMENTUM * self.moving_variance + (1 - MOMENTUM) * variance)
        gain = self.gamma * ops.rsqrt(variance + EPSILON)
        return ops.maximum(resize(x * gain + (self.beta - mean * gain), sizes), self.floor)


def _moments_once_resized(x: Tensor, sizes: Sequence[Size]) -> tuple[Tensor, Tensor]:
    """The mean and variance of each channel of `resize(x, sizes)`, without computing that map.

    Along an axis with matrix M, the squares of Mx sum to x·(MᵀM x). The rows of M sum to 1, so
    the values of Mx sum to those of MᵀM x.
    """
    grams = {}
    for axis, (source, target) in enumerate(zip(positions(x), sizes, strict=True), start=1):
        if is_static(source, target) and source != target:
            matrix = adaptive_matrix(source, target)
            grams[axis] = ops.matmul(ops.transpose(matrix), matrix) * (source / target)

    def smoothed(values: Tensor) -> Tensor:
        for axis, gram in grams.items():
            values = multiply_axis(gram, values, axis)
        return values

    def mean_by_channel(values: Tensor) -> Tensor:
        return current_replica().batch_mean(ops.mean(flatten_positions(values), axis=(0, 1)))

    share = smoothed(ops.ones((1, *positions(x), 1)))
    mean = mean_by_channel(x * share) if grams else mean_by_channel(x)
    # The variance is flat in the mean, so no gradient is lost.
    centred = x - ops.stop_gradient(mean)
    return mean, mean_by_channel(centred * smoothed(centred))
