from typing import Any

import keras
from keras import ops

from keras_kd.arguments import require_positive
from keras_kd.tensors import Tensor
from keras_kd.tensors.grids import align_leading
from keras_kd.tensors.replica import current_replica
from keras_kd.weighting.weighting import Evidence, Weighting

SOLVER_STEPS = 40
TINY = 1e-30


@keras.saving.register_keras_serializable("keras_kd")
class Gradient(Weighting):
    """The shares, one set for each batch, that make the teachers' combined gradient shortest.

    A teacher's gradient is the batch mean of `softmax(student / T) - softmax(teacher / T)`. Du and
    others, *Agree to Disagree: Adaptive Ensemble Knowledge Distillation in Gradient Space*,
    NeurIPS 2020.

    Args:
        cap: The largest share. It is raised to `1 / K` where the shares could not sum to 1.
        temperature: `T`.

    >>> near_and_far = ops.array([[[1.0, 0.0]], [[5.0, 0.0]]])
    >>> weights = Gradient()(near_and_far, student_logits=ops.zeros((1, 2)))
    >>> [round(float(w), 2) for w in weights[:, 0]]
    [0.6, 0.4]
    """

    needs_classes = True

    def __init__(self, cap: float = 0.6, temperature: float = 4.0) -> None:
        self.cap = require_positive("cap", cap)
        self.temperature = require_positive("temperature", temperature)

    def weigh(self, evidence: Evidence) -> Tensor:
        if evidence.student_logits is None:
            raise ValueError("`Gradient` needs `student_logits`. Received: student_logits=None")
        count, rank = evidence.label_losses.shape[0], len(evidence.label_losses.shape)
        if count * self.cap <= 1 or count == 1:
            return ops.ones_like(evidence.label_losses) / count
        student, teachers = (
            ops.softmax(ops.stop_gradient(logits) / self.temperature)
            for logits in (evidence.student_logits, evidence.teacher_logits)
        )
        emphasis = align_leading(evidence.emphasis, len(student.shape))
        gradients = ops.mean((student - teachers) * emphasis, axis=tuple(range(1, rank)))
        gradients = current_replica().mean(ops.reshape(gradients, (count, -1)))
        shares = _shortest_mixture(gradients, self.cap)
        return align_leading(ops.stop_gradient(shares), rank) * ops.ones_like(evidence.label_losses)

    def get_config(self) -> dict[str, Any]:
        return {"cap": self.cap, "temperature": self.temperature}


def _shortest_mixture(vectors: Tensor, cap: float) -> Tensor:
    """Accelerated projected gradient descent, in a fixed number of steps that XLA can compile."""
    # The shares sum to 1, so what the vectors have in common adds nothing to the curvature.
    common = ops.mean(vectors, axis=0)
    spread = vectors - common
    curvature = ops.matmul(spread, ops.transpose(spread))
    slope = ops.sum(spread * common, axis=1)
    rate = 1 / (ops.sqrt(ops.sum(ops.square(curvature))) + 1e-4 * ops.max(ops.abs(slope)) + TINY)

    def advance(step: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        shares, previous = state
        ahead = shares + (1 - 3 / ops.cast(step + 3, "float32")) * (shares - previous)
        return _project(ahead - rate * (slope + ops.sum(curvature * ahead, axis=1)), cap), shares

    even = ops.ones_like(slope) / vectors.shape[0]
    return ops.fori_loop(0, SOLVER_STEPS, advance, (even, even))[0]


def _project(values: Tensor, cap: float) -> Tensor:
    """The nearest point that sums to 1 and lies between 0 and `cap`: `clip(values - shift)`."""
    # The sum is linear in the shift between these corners, so the two around 1 give the answer.
    corners = ops.concatenate([values, values - cap])
    candidates = ops.clip(values - corners[:, None], 0, cap)
    excess = ops.sum(candidates, axis=1) - 1
    above = ops.argmin(ops.where(excess >= 0, excess, float("inf")))
    below = ops.argmax(ops.where(excess < 0, excess, -float("inf")))
    high, low = ops.take(excess, above), ops.take(excess, below)
    mixed = high * ops.take(candidates, below, axis=0) - low * ops.take(candidates, above, axis=0)
    return mixed / (high - low)
