import math

import keras
from keras import ops

from keras_kd.losses.structure import StructureLoss, mean_over_present, unit_rows
from keras_kd.tensors import Tensor


@keras.saving.register_keras_serializable("keras_kd")
class Similarity(StructureLoss):
    """The mean squared difference of how alike each sample is to the others in its batch.

    A sample's row of the Gram matrix is scaled to length 1. Samples where the `mask` of `call` is
    0 are in no row. Tung and Mori, *Similarity-Preserving Knowledge Distillation*, ICCV 2019.

    >>> round(float(Similarity()(ops.eye(2), ops.ones((2, 5)))), 3)
    0.293
    """

    def call(self, teacher: Tensor, student: Tensor, mask: Tensor | None = None) -> Tensor:
        mask = ops.ones(ops.shape(teacher)[:1]) if mask is None else mask
        theirs, ours = (unit_rows(_gram(x) * mask) for x in (teacher, student))
        return mean_over_present(ops.square(ours - theirs), mask)


def _gram(x: Tensor) -> Tensor:
    rows = ops.reshape(x, (-1, math.prod(ops.shape(x)[1:])))
    return ops.matmul(rows, ops.transpose(rows))
