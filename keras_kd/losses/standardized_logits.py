from typing import Any

import keras
from keras import ops

from keras_kd.losses.soft_targets import SoftTargets
from keras_kd.tensors import Tensor


@keras.saving.register_keras_serializable("keras_kd")
class StandardizedLogits(SoftTargets):
    """Soft targets, after each row of logits is given mean 0 and deviation 1.

    Two logits would keep only their order, so two classes are compared as they are. Sun and
    others, *Logit Standardization in Knowledge Distillation*, CVPR 2024.

    Args:
        temperature, **kwargs: See `SoftTargets`.

    >>> logits = ops.array([[8.0, 2.0, 0.0]])
    >>> round(float(StandardizedLogits()(logits, logits / 10 + 3)), 4)
    0.0
    """

    def __init__(self, temperature: float = 2.0, **kwargs: Any) -> None:
        super().__init__(temperature, **kwargs)

    def call(self, teacher: Tensor, student: Tensor, temperature: Tensor | None = None) -> Tensor:
        if teacher.shape[-1] > 2:
            teacher, student = _standardize(teacher), _standardize(student)
        return super().call(teacher, student, temperature)


def _standardize(logits: Tensor) -> Tensor:
    centred = logits - ops.mean(logits, axis=-1, keepdims=True)
    variance = ops.sum(ops.square(centred), axis=-1, keepdims=True) / (logits.shape[-1] - 1)
    # The floor bounds the gradient of a head that starts at zero.
    return centred * ops.rsqrt(ops.maximum(variance, 1e-4))
