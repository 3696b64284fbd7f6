from dataclasses import dataclass
from typing import Any, Self

from keras import ops

from keras_kd.losses.cross_entropy import class_distribution, cross_entropy
from keras_kd.tensors import Tensor


@dataclass(frozen=True)
class Evidence:
    """What a weighting may judge K teachers by. `...` is the batch, then any pixels or steps.

    Attributes:
        label_losses: Each teacher's label loss, (K, ...). Zero where there is no label.
        emphasis: How much each sample counts, (...).
        teacher_logits: (K, ..., classes), or `None` for a weighting that reads no outputs. Each
            sigmoid unit is two classes, which makes it (K, ..., units, 2).
        student_logits: The same for the student, without the first axis.
    """

    label_losses: Tensor
    emphasis: Tensor
    teacher_logits: Tensor | None = None
    student_logits: Tensor | None = None


class Weighting:
    """Gives each teacher a weight on each sample. Subclasses implement `weigh`.

    Attributes:
        reads_outputs: Whether it looks at the teachers' outputs, which must then have the
            student's classes.
        needs_labels: Whether it looks at `label_losses`. Unlabelled samples then get equal weights.
        needs_classes: Whether it reads the outputs as logits, which rules out a regression.
    """

    reads_outputs = True
    needs_labels = False
    needs_classes = False

    def __call__(
        self,
        teacher_logits: Tensor,
        labels: Tensor | None = None,
        student_logits: Tensor | None = None,
    ) -> Tensor:
        """Maps logits of shape (K, B, C), and class labels, to weights of shape (K, B)."""
        logits = ops.convert_to_tensor(teacher_logits, "float32")
        self.require_teachers(logits.shape[0])
        losses = ops.zeros_like(logits[..., 0])
        if labels is not None:
            losses = cross_entropy(
                class_distribution(ops.convert_to_tensor(labels), logits[0]), logits
            )
        elif self.needs_labels:
            raise ValueError(f"`{type(self).__name__}` needs `labels`. Received: labels=None")
        if student_logits is not None:
            student_logits = ops.convert_to_tensor(student_logits, "float32")
        return self.weigh(Evidence(losses, ops.ones_like(losses[0]), logits, student_logits))

    def require_teachers(self, count: int) -> None:
        """Raises if it cannot weigh this many teachers."""

    def weigh(self, evidence: Evidence) -> Tensor:
        """Returns weights of the shape of `evidence.label_losses` that sum to 1 over teachers."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


def favour_small(shares: Tensor) -> Tensor:
    """Turns the teachers' shares of some fault into weights: `(1 - share) / (K - 1)`."""
    count = shares.shape[0]
    return ops.ones_like(shares) if count == 1 else (1 - shares) / (count - 1)
