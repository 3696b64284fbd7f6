from typing import Any

import keras
from keras import ops

from keras_kd.arguments import require_positive
from keras_kd.losses.structure import StructureLoss, mean_over_present
from keras_kd.tensors import Tensor
from keras_kd.tensors.grids import flatten_positions


@keras.saving.register_keras_serializable("keras_kd")
class RKD(StructureLoss):
    """The Huber loss of the distances and angles between a batch's samples, once they are pooled.

    A sample's loss covers the pairs and triples that it anchors, so memory grows with the cube of
    the batch size. Samples where the `mask` of `call` is 0 are in no pair. Park, Kim, Lu and Cho,
    *Relational Knowledge Distillation*, CVPR 2019.

    Args:
        distance_weight, angle_weight: The coefficients of the two parts.
        **kwargs: See `StructureLoss`.

    >>> triangle = ops.array([[0.0, 0.0], [1.0, 0.0], [0.0, 2.0]])
    >>> round(float(RKD()(triangle, 5 - 3 * triangle)), 4)
    0.0
    """

    def __init__(
        self, distance_weight: float = 25.0, angle_weight: float = 50.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.distance_weight = require_positive("distance_weight", distance_weight, or_zero=True)
        self.angle_weight = require_positive("angle_weight", angle_weight, or_zero=True)

    def call(self, teacher: Tensor, student: Tensor, mask: Tensor | None = None) -> Tensor:
        mask = ops.ones(ops.shape(teacher)[:1]) if mask is None else mask
        theirs, ours = _geometry(teacher, mask), _geometry(student, mask)
        distances, angles = (_huber(a - b) for a, b in zip(theirs, ours, strict=True))
        pairs = self.distance_weight * distances + self.angle_weight * mean_over_present(
            angles, mask
        )
        return mean_over_present(pairs, mask)

    def get_config(self) -> dict[str, Any]:
        weights = {"distance_weight": self.distance_weight, "angle_weight": self.angle_weight}
        return super().get_config() | weights


def _geometry(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The distances (i, j) over their mean, and the cosines (i, j, k) of the angles at i."""
    points = ops.mean(flatten_positions(x), axis=1)
    # All follows from the Gram matrix, which loses the fewest digits when it is centred.
    points = (points - mean_over_present(ops.transpose(points), mask)) * mask[:, None]
    gram = ops.matmul(points, ops.transpose(points))
    lengths = ops.sum(ops.square(points), axis=-1)
    squares = lengths[:, None] + lengths - 2 * gram
    is_apart = squares * mask * mask[:, None] > 1e-5 * ops.max(lengths) + 1e-20
    inverse = ops.where(is_apart, ops.rsqrt(ops.where(is_apart, squares, 1.0)), 0.0)
    distances = squares * inverse
    count = ops.sum(ops.cast(is_apart, "float32"))
    mean = ops.where(count > 0, ops.sum(distances) / ops.maximum(count, 1.0), 1.0)
    products = gram - gram[:, :, None] - gram[:, None] + lengths[:, None, None]
    return distances / mean, products * inverse[:, :, None] * inverse[:, None]


def _huber(error: Tensor) -> Tensor:
    return ops.where(ops.abs(error) < 1, 0.5 * ops.square(error), ops.abs(error) - 0.5)
