import itertools
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_kd.arguments import require_positive, unknown_name
from keras_kd.tensors import Tensor
from keras_kd.tensors.grids import flatten_positions, with_rank_of
from keras_kd.tensors.resize import max_pool, positions, resize, smaller

POOLINGS = {"average": resize, "max": max_pool}


def flow_matrix(first: Tensor, second: Tensor, pooling: str = "average") -> Tensor:
    """The mean over positions of the outer product of two maps' channels: (batch, m, n)."""
    first = with_rank_of(first, positions(second))
    sizes = [smaller(*pair) for pair in zip(positions(first), positions(second), strict=True)]
    left, right = (flatten_positions(POOLINGS[pooling](x, sizes)) for x in (first, second))
    return ops.einsum("bpm,bpn->bmn", left, right) / ops.cast(ops.shape(left)[1], left.dtype)


@keras.saving.register_keras_serializable("keras_kd")
class FSP(keras.losses.Loss):
    """The mean squared difference of the flow matrices of neighbouring maps, summed over pairs.

    It takes two equally long lists of channels-last maps, whose widths must match pairwise.
    Yim, Joo, Bae and Kim, *A Gift from Knowledge Distillation*, CVPR 2017.

    Args:
        pair_weights: λ, one coefficient for each pair of neighbours. All are 1 by default.
        pooling: `"average"` or `"max"`: how the larger of two neighbours shrinks.
        **kwargs: `name`, `reduction` and `dtype`, as for any Keras loss.

    >>> maps = [ops.ones((1, 4, 4, 2)), ops.ones((1, 2, 2, 3))]
    >>> float(FSP()(maps, [2 * x for x in maps]))
    9.0
    """

    def __init__(
        self, pair_weights: Sequence[float] | None = None, pooling: str = "average", **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        if pooling not in POOLINGS:
            raise unknown_name("pooling", pooling, POOLINGS)
        self.pooling = pooling
        self.pair_weights = None
        if pair_weights is not None:
            self.pair_weights = [require_positive("pair_weights", w, True) for w in pair_weights]

    def call(self, teacher: Sequence[Tensor], student: Sequence[Tensor]) -> Tensor:
        widths = [[x.shape[-1] for x in maps] for maps in (teacher, student)]
        if len(teacher) < 2 or widths[0] != widths[1]:
            raise ValueError(
                "`FSP` must get two lists of at least two maps, of the same widths. "
                f"Received widths: teacher={widths[0]}, student={widths[1]}"
            )
        teacher_flows, student_flows = (
            [flow_matrix(*pair, self.pooling) for pair in itertools.pairwise(maps)]
            for maps in (teacher, student)
        )
        return self.compare_flows(teacher_flows, student_flows)

    def compare_flows(self, teacher: Sequence[Tensor], student: Sequence[Tensor]) -> Tensor:
        """The loss of each sample, from flow matrices."""
        terms = zip(self.weights_for(len(teacher)), teacher, student, strict=True)
        return sum(weight * ops.mean(ops.square(t - s), axis=(1, 2)) for weight, t, s in terms)

    def weights_for(self, pairs: int) -> list[float]:
        if self.pair_weights is not None and len(self.pair_weights) != pairs:
            raise ValueError(
                f"`pair_weights` must have one entry for each of the {pairs} pairs of maps. "
                f"Received: pair_weights={self.pair_weights}"
            )
        return self.pair_weights or [1.0] * pairs

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"pair_weights": self.pair_weights, "pooling": self.pooling}
