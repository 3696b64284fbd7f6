from typing import Any

import keras
from keras import ops

from keras_kd.arguments import require_positive
from keras_kd.losses.soft_targets import DEFAULT_TEMPERATURE, SoftTargets, divergence
from keras_kd.tensors import Tensor

# Far enough below any logit to vanish in a softmax, yet finite, so that no gradient is NaN.
EXCLUDED = -1e9


@keras.saving.register_keras_serializable("keras_kd")
class DKD(SoftTargets):
    """Soft targets in two parts: the true class against the rest, and among the wrong classes.

    `call` takes the true classes as `labels`. Where there is none, or it is -1, the teacher's best
    class stands in. Zhao, Cui, Song, Qiu and Liang, *Decoupled Knowledge Distillation*, CVPR 2022.

    Args:
        temperature, **kwargs: See `SoftTargets`.
        beta: The coefficient of the part on the wrong classes.

    >>> teacher, student = ops.array([[8.0, 2.0, 0.0]]), ops.zeros((1, 3))
    >>> round(float(DKD().call(teacher, student, labels=ops.array([0]))[0]), 2)
    9.3
    """

    def __init__(
        self, temperature: float = DEFAULT_TEMPERATURE, beta: float = 8.0, **kwargs: Any
    ) -> None:
        super().__init__(temperature, **kwargs)
        self.beta = require_positive("beta", beta, or_zero=True)

    def call(
        self,
        teacher: Tensor,
        student: Tensor,
        temperature: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> Tensor:
        temperature = self.temperature if temperature is None else temperature
        classes = ops.argmax(teacher, axis=-1)
        if labels is not None:
            classes = ops.where(labels >= 0, ops.cast(labels, classes.dtype), classes)
        is_true = ops.equal(ops.expand_dims(classes, -1), ops.arange(teacher.shape[-1]))
        splits, wrongs = zip(
            *(_decouple(logits / temperature, is_true) for logits in (teacher, student)),
            strict=True,
        )
        return temperature**2 * (divergence(*splits) + self.beta * divergence(*wrongs))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"beta": self.beta}


def _decouple(logits: Tensor, is_true: Tensor) -> tuple[Tensor, Tensor]:
    """The logits of (true class, all the rest), and those of the wrong classes alone."""
    wrong = ops.where(is_true, EXCLUDED, logits)
    true = ops.sum(ops.where(is_true, logits, 0.0), axis=-1)
    return ops.stack([true, ops.logsumexp(wrong, axis=-1)], axis=-1), wrong
