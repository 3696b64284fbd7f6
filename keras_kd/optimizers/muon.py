import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_kd.arguments import require_positive
from keras_kd.tensors import Tensor

# The odd quintic that, applied five times, brings singular values from 0.002 to 1 close to 1.
QUINTIC, ITERATIONS = (3.4445, -4.775, 2.0315), 5
# That of a typical Adam update, so that one rate serves both rules.
UPDATE_RMS = 0.2
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7


@keras.saving.register_keras_serializable("keras_kd")
class Muon(keras.optimizers.Optimizer):
    """Moves each kernel equally far in every direction of its momentum, and the rest as AdamW does.

    Jordan and others, *Muon: An optimizer for hidden layers in neural networks*, 2024, with the
    scale of Liu and others, arXiv 2502.16982. `keras.optimizers.Muon` leaves convolutions to AdamW.

    Args:
        learning_rate: A number or a schedule, of the size that suits AdamW.
        weight_decay: As AdamW's.
        momentum: That of the kernels, which is Nesterov's.
        **kwargs: Those of every Keras optimizer, such as `clipnorm`.

    >>> optimizer = Muon(keras.optimizers.schedules.CosineDecay(0.01, decay_steps=5000))
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        weight_decay: float | None = 0.05,
        momentum: float = 0.95,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, weight_decay, **kwargs)
        self.momentum = require_positive("momentum", momentum, or_zero=True)
        if momentum >= 1:
            raise ValueError(f"`momentum` must be below 1. Received: {momentum}")

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._means = [self.add_variable_from_reference(v, "momentum") for v in variables]
        self._squares = [
            None if _is_kernel(v) else self.add_variable_from_reference(v, "velocity")
            for v in variables
        ]

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        # Keras has no public way from a backend's variable to its slots.
        index = self._get_variable_index(variable)
        mean, square = self._means[index], self._squares[index]
        # The sum makes an embedding's gradient dense, and so joins its repeated rows.
        gradient = ops.add(ops.zeros(mean.shape, mean.dtype), ops.cast(gradient, mean.dtype))
        if square is None:
            self.assign(mean, self.momentum * mean + gradient)
            step = _orthogonalized(gradient + self.momentum * mean)
        else:
            self.assign_add(mean, (1 - BETA_1) * (gradient - mean))
            self.assign_add(square, (1 - BETA_2) * (ops.square(gradient) - square))
            count = ops.cast(self.iterations + 1, variable.dtype)
            correction = ops.sqrt(1 - BETA_2**count) / (1 - BETA_1**count)
            step = correction * mean / (ops.sqrt(square) + EPSILON)
        self.assign_sub(variable, ops.cast(learning_rate, variable.dtype) * step)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"momentum": self.momentum}


def _is_kernel(variable: keras.Variable) -> bool:
    """Whether it mixes channels, which tables and depthwise kernels do not."""
    shape = tuple(variable.shape)
    is_table = any(word in variable.name for word in ("embedding", "bias"))
    return math.prod(shape[:-1]) > 1 and shape[-1] > 1 and not is_table


def _orthogonalized(kernel: Tensor) -> Tensor:
    """By the Newton-Schulz iteration on the matrix of inputs by outputs."""
    matrix = ops.reshape(kernel, (-1, kernel.shape[-1]))
    is_wide = matrix.shape[0] < matrix.shape[1]
    tall = ops.transpose(matrix) if is_wide else matrix
    tall /= ops.sqrt(ops.sum(ops.square(tall))) + EPSILON
    linear, cubic, quintic = QUINTIC
    for _ in range(ITERATIONS):
        gram = ops.transpose(tall) @ tall
        tall = linear * tall + tall @ (cubic * gram + quintic * gram @ gram)
    tall *= UPDATE_RMS * math.sqrt(tall.shape[0])
    return ops.reshape(ops.transpose(tall) if is_wide else tall, kernel.shape)
