from typing import Any

import keras
from keras import ops

from keras_kd.arguments import require_positive
from keras_kd.tensors import Tensor

DEFAULT_TEMPERATURE = 4.0


@keras.saving.register_keras_serializable("keras_kd")
class SoftTargets(keras.losses.Loss):
    """`T² · KL(softmax(teacher / T) ‖ softmax(student / T))` on logits of shape (..., classes).

    Hinton, Vinyals and Dean, *Distilling the Knowledge in a Neural Network*, 2015.

    Args:
        temperature: `T`. A higher one gives the unlikely classes more say.
        **kwargs: `name`, `reduction` and `dtype`, as for any Keras loss.

    >>> loss = SoftTargets(temperature=4.0)
    >>> round(float(loss(ops.array([[8.0, 2.0, 0.0]]), ops.zeros((1, 3)))), 2)
    5.55
    """

    def __init__(self, temperature: float = DEFAULT_TEMPERATURE, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.temperature = require_positive("temperature", temperature)

    def call(self, teacher: Tensor, student: Tensor, temperature: Tensor | None = None) -> Tensor:
        temperature = self.temperature if temperature is None else temperature
        return temperature**2 * divergence(teacher / temperature, student / temperature)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"temperature": self.temperature}


def divergence(teacher: Tensor, student: Tensor) -> Tensor:
    """`KL(softmax(teacher) ‖ softmax(student))` over the last axis."""
    log_teacher, log_student = ops.log_softmax(teacher), ops.log_softmax(student)
    values = ops.sum(ops.exp(log_teacher) * (log_teacher - log_student), axis=-1)
    # Rounding can take the divergence of two near-equal distributions below zero.
    return values + ops.stop_gradient(ops.relu(-values))
