from typing import Any

import keras
from keras import ops
from keras.optimizers.schedules import LearningRateSchedule

from keras_kd.arguments import require_positive
from keras_kd.tensors import Tensor

type Setting = float | LearningRateSchedule


class Coefficient(keras.Layer):
    """A number that can change during training with no retrace: by `assign`, or by a schedule.

    Args:
        argument: What error messages call it.
        value: A number, or a Keras schedule, which is called with the count of trained batches.
        or_zero: Whether 0 is allowed.
    """

    def __init__(self, argument: str, value: Setting, or_zero: bool = True) -> None:
        super().__init__(name=argument, dtype="float32")
        self.or_zero = or_zero
        self.schedule = value if isinstance(value, LearningRateSchedule) else None
        start = value if self.schedule is None else float(self.schedule(0))
        self.variable = self.add_weight(
            name="value",
            shape=(),
            initializer=keras.initializers.Constant(require_positive(argument, start, or_zero)),
            trainable=False,
        )
        self.built = True

    def assign(self, value: float) -> None:
        if self.schedule is not None:
            raise ValueError(f"`{self.name}` follows a schedule, so it cannot be assigned {value}.")
        self.variable.assign(require_positive(self.name, value, self.or_zero))

    def at(self, step: Tensor) -> Tensor:
        value = self.variable if self.schedule is None else self.schedule(step)
        return ops.cast(value, "float32")

    def __float__(self) -> float:
        """The current number, or a schedule's first."""
        # The shortest decimal that rounds to the float32, so that 0.1 stays 0.1.
        return float(str(self.variable.numpy()))

    @property
    def is_zero(self) -> bool:
        return self.schedule is None and float(self) == 0

    def serialize(self) -> Any:
        return float(self) if self.schedule is None else self.schedule
