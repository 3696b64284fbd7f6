"""Resizes channels-last tensors by matrix products, which XLA compiles and differentiates.

A size is an integer, or a scalar tensor where the graph does not know it.
"""

import math
from collections.abc import Callable, Sequence

from keras import ops

from keras_kd.tensors import Tensor

Size = int | Tensor


def _cubic(distance: Tensor) -> Tensor:
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    return ops.where(distance < 1, near, ops.where(distance < 2, far, 0.0))


INTERPOLATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "bilinear": lambda distance: ops.relu(1 - distance),
    "bicubic": _cubic,
}


def positions(x: Tensor) -> tuple[Size, ...]:
    """The sizes of the axes between the batch and the channels."""
    return tuple(ops.shape(x)[1:-1])


def is_static(*sizes: Size) -> bool:
    return all(isinstance(size, int) for size in sizes)


def smaller(first: Size, second: Size) -> Size:
    return min(first, second) if is_static(first, second) else ops.minimum(first, second)


def pooling_matrix(source: Size, target: Size) -> Tensor:
    """Row i averages the inputs from floor(i * source / target) to ceil((i + 1) * ...)."""
    cell, index = ops.arange(target)[:, None], ops.arange(source)[None]
    inside = ops.logical_and(
        (index + 1) * target > cell * source, index * target < (cell + 1) * source
    )
    return _with_unit_rows(ops.cast(inside, "float32"))


def interpolation_matrix(
    source: Size, target: Size, interpolation: str = "bilinear", antialias: bool = False
) -> Tensor:
    """Interpolates between half-pixel centres, as `keras.ops.image.resize` does."""
    stride = ops.cast(source, "float32") / ops.cast(target, "float32")
    centres = (ops.cast(ops.arange(target), "float32")[:, None] + 0.5) * stride - 0.5
    distance = ops.abs(centres - ops.cast(ops.arange(source), "float32")[None])
    if antialias:
        distance = distance / ops.maximum(stride, 1.0)
    return _with_unit_rows(INTERPOLATIONS[interpolation](distance))


def adaptive_matrix(source: Size, target: Size) -> Tensor:
    """Average pooling to shrink, bilinear interpolation to grow."""
    return ops.where(
        target < source, pooling_matrix(source, target), interpolation_matrix(source, target)
    )


def resize(
    x: Tensor, sizes: Sequence[Size], matrix: Callable[[Size, Size], Tensor] = adaptive_matrix
) -> Tensor:
    """Resizes a float32 tensor of shape (batch, *positions, channels), one axis at a time."""
    for axis, (source, target) in enumerate(zip(positions(x), sizes, strict=True), start=1):
        if not (is_static(source, target) and source == target):
            x = multiply_axis(matrix(source, target), x, axis)
    return x


def multiply_axis(matrix: Tensor, x: Tensor, axis: int) -> Tensor:
    """Applies a (target, source) matrix along one axis, with no transposed copy of `x`."""
    shape = ops.shape(x)
    rows = ops.reshape(x, (-1, shape[axis], math.prod(shape[axis + 1 :])))
    product = ops.matmul(matrix[None], rows)
    return ops.reshape(product, (-1, *shape[1:axis], ops.shape(matrix)[0], *shape[axis + 1 :]))


def max_pool(x: Tensor, sizes: Sequence[Size]) -> Tensor:
    """Adaptive max pooling, over the same windows as `pooling_matrix`."""
    for axis, (source, target) in enumerate(zip(positions(x), sizes, strict=True), start=1):
        if not is_static(source, target):
            raise ValueError(f'`pooling="max"` needs maps of a fixed size. Received: {x.shape}')
        if source == target:
            continue
        windows = [
            (i * source // target, math.ceil((i + 1) * source / target)) for i in range(target)
        ]
        width = max(stop - start for start, stop in windows)
        # A narrower window repeats its last element, which leaves its maximum as it is.
        indices = [[min(start + i, stop - 1) for i in range(width)] for start, stop in windows]
        x = ops.max(ops.take(x, ops.array(indices), axis=axis), axis=axis + 1)
    return x


def _with_unit_rows(matrix: Tensor) -> Tensor:
    return matrix / ops.sum(matrix, axis=1, keepdims=True)
