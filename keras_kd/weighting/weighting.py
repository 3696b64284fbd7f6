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
        teacher_logits: (K, ..., classes), or `None` for a weighting that reads no outputs.
    """

    label_losses: Tensor
    teacher_logits: Tensor | None = None


class Weighting:
    """Gives each teacher a weight on each sample. Subclasses implement `weigh`.

    Attributes:
        reads_outputs: Whether it looks at the teachers' outputs, which must then have the
            student's classes.
        needs_labels: Whether it looks at `label_losses`. Unlabelled samples then get equal weights.
    """

    reads_outputs = True
    needs_labels = False

    def __call__(self, teacher_logits: Tensor, labels: Tensor | None = None) -> Tensor:
        """Maps logits of shape (K, B, C), and class labels, to weights of shape (K, B)."""
        logits = ops.cast(ops.convert_to_tensor(teacher_logits), "float32")
        if labels is None:
            if self.needs_labels:
                raise ValueError(f"`{type(self).__name__}` needs `labels`. Received: labels=None")
            return self.weigh(Evidence(ops.zeros_like(logits[..., 0]), logits))
        distribution = class_distribution(ops.convert_to_tensor(labels), logits[0])
        return self.weigh(Evidence(cross_entropy(distribution, logits), logits))

    def weigh(self, evidence: Evidence) -> Tensor:
        """Returns weights of the shape of `evidence.label_losses` that sum to 1 over teachers."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
