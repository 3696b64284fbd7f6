from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_kd.arguments import require_positive
from keras_kd.tensors import Tensor
from keras_kd.tensors.grids import align_leading
from keras_kd.weighting.weighting import Evidence, Weighting


@keras.saving.register_keras_serializable("keras_kd")
class Uniform(Weighting):
    """The same weights on every sample: `1 / K`, or fixed shares.

    Args:
        shares: One number for each teacher, in their order. They are scaled to sum to 1.

    >>> ops.convert_to_numpy(Uniform([3, 1])(ops.zeros((2, 1, 5))))[:, 0].tolist()
    [0.75, 0.25]
    """

    reads_outputs = False

    def __init__(self, shares: Sequence[float] | None = None) -> None:
        self.shares = None
        if shares is not None:
            self.shares = [require_positive("shares", share, or_zero=True) for share in shares]
            if not any(self.shares):
                raise ValueError(f"`shares` must not all be zero. Received: shares={shares}")

    def require_teachers(self, count: int) -> None:
        if self.shares is not None and len(self.shares) != count:
            raise ValueError(
                f"`shares` must have one entry for each of the {count} teachers. "
                f"Received: shares={self.shares}"
            )

    def weigh(self, evidence: Evidence) -> Tensor:
        losses = evidence.label_losses
        shares = self.shares or [1.0] * losses.shape[0]
        column = ops.array([share / sum(shares) for share in shares], "float32")
        return align_leading(column, len(losses.shape)) * ops.ones_like(losses)

    def get_config(self) -> dict[str, Any]:
        return {"shares": self.shares}
