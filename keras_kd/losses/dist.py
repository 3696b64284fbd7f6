from collections.abc import Callable

import keras
from keras import ops

from keras_kd.losses.soft_targets import SoftTargets
from keras_kd.tensors import Tensor
from keras_kd.tensors.grids import align_leading
from keras_kd.tensors.replica import current_replica


@keras.saving.register_keras_serializable("keras_kd")
class DIST(SoftTargets):
    """`T² · (1 - correlation)` of the softened probabilities, over classes plus over the batch.

    The second part is the same for every sample. It leaves out those where the `mask` of `call`
    is 0. Huang, You, Wang, Qian and Xu, *Knowledge Distillation from a Stronger Teacher*,
    NeurIPS 2022.

    Args:
        temperature, **kwargs: See `SoftTargets`.

    >>> logits = ops.array([[8.0, 2.0, 0.0], [0.0, 5.0, 1.0]])
    >>> round(float(DIST()(logits, -logits)))
    63
    """

    def call(
        self,
        teacher: Tensor,
        student: Tensor,
        temperature: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        temperature = self.temperature if temperature is None else temperature
        teacher, student = ops.softmax(teacher / temperature), ops.softmax(student / temperature)
        mask = ops.ones_like(teacher[..., 0]) if mask is None else mask
        by_sample = _mismatch(teacher, student, ops.ones_like(teacher), _sum_over_classes)
        mask = align_leading(mask, len(teacher.shape))
        by_class = _mismatch(teacher, student, mask, _sum_over_batch)
        return temperature**2 * (by_sample[..., 0] + ops.mean(by_class))


def _sum_over_classes(x: Tensor) -> Tensor:
    return ops.sum(x, axis=-1, keepdims=True)


def _sum_over_batch(x: Tensor) -> Tensor:
    return current_replica().total(ops.sum(x, axis=tuple(range(len(x.shape) - 1))))


def _mismatch(
    teacher: Tensor, student: Tensor, mask: Tensor, total: Callable[[Tensor], Tensor]
) -> Tensor:
    """1 - Pearson's correlation, or 0 where the teacher is constant and has nothing to teach."""
    count = ops.maximum(total(mask), 1.0)
    a, b = ((x - total(x * mask) / count) * mask for x in (teacher, student))
    teacher_size = total(a * a)
    is_varied = teacher_size > 1e-16
    teacher_size = ops.where(is_varied, teacher_size, 1.0)
    # The floor bounds the gradient of a head that starts at zero.
    student_size = ops.maximum(total(b * b), 1e-4 * teacher_size)
    correlation = total(a * b) * ops.rsqrt(teacher_size) * ops.rsqrt(student_size)
    return ops.where(is_varied, 1 - correlation, 0.0)
