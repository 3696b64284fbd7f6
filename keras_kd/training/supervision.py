"""What the labels mean for each output of the student."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from keras_kd.arguments import require_positive
from keras_kd.data import arrays
from keras_kd.data.source import Batch
from keras_kd.tasks.binary import Binary
from keras_kd.tasks.inference import assume_task, get_loss, implies_linear_head, infer_task
from keras_kd.tasks.multi_class import MultiClass
from keras_kd.tasks.regression import Regression
from keras_kd.tasks.target import Target
from keras_kd.tasks.task import Task
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import to_tensors
from keras_kd.training.per_output import per_output
from keras_kd.training.student import Student, StudentOutputs

CHECKED_VALUES = 2**22


@dataclass(frozen=True)
class Compilation:
    """The arguments of `compile`. `options` are those that Keras handles itself."""

    loss: Any = None
    loss_weights: Any = None
    metrics: Any = None
    weighted_metrics: Any = None
    options: dict[str, Any] = field(default_factory=dict)

    def arguments(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name != "options"
        } | self.options


class Supervision:
    """The student's tasks, as a compilation and a sample of the data reveal them.

    Args:
        must_know: Whether an output of unknown meaning is an error. If not, its labels go unused.
    """

    def __init__(
        self, student: Student, compilation: Compilation, sample: Batch, must_know: bool
    ) -> None:
        outputs = student.layout.outputs
        self.names = [output.name for output in outputs]
        weights = per_output(compilation.loss_weights, self.names, "loss_weights")
        self.loss_weights = [
            1.0 if weight is None else require_positive("loss_weights", weight, or_zero=True)
            for weight in weights
        ]
        losses = [get_loss(loss) for loss in per_output(compilation.loss, self.names, "loss")]
        extractor = student.extractor
        extractor.assume_activations(["linear" if implies_linear_head(x) else None for x in losses])
        extractor.observe_heads(sample.x)

        self.tasks: list[Task] = []
        self.is_known = []
        labels = per_output(sample.y, self.names, "y", shared=False)
        for output, head, loss, y in zip(outputs, extractor.heads, losses, labels, strict=True):
            task = infer_task(output, head.activation, loss, y)
            if task is None and must_know:
                task = assume_task(output, has_labels=y is not None)
            self.is_known.append(task is not None)
            self.tasks.append(task or Regression(output))

    @property
    def signature(self) -> tuple[Any, ...]:
        """What a traced step depends on, beyond the compilation."""
        return (*map(type, self.tasks), *self.is_known)

    def labels(self, y: Nested) -> list[Nested]:
        entries = per_output(y, self.names, "y", shared=False)
        return [
            entry if known else None for entry, known in zip(entries, self.is_known, strict=True)
        ]

    def targets(
        self, outputs: StudentOutputs, batch: Batch, class_weights: list[float] | None
    ) -> list[Target]:
        weights = per_output(batch.sample_weight, self.names, "sample_weight")
        columns = (self.tasks, outputs.scores, self.labels(batch.y), weights, outputs.masks)
        return [
            Target.of(task, scores, y, weight, class_weights, mask)
            for task, scores, y, weight, mask in zip(*columns, strict=True)
        ]

    def require_valid(self, labels: Nested) -> None:
        for task, y in zip(self.tasks, self.labels(labels), strict=True):
            if y is None:
                continue
            if y.dtype.kind not in "biuf":
                raise ValueError(f"The labels `y` must be numbers. Received: dtype {y.dtype}")
            for part in arrays.split(y, max(1, CHECKED_VALUES // y[0].size)):
                if offender := float(task.read(to_tensors(part)).offender):
                    raise task.bad_label(offender)

    def class_weights(self, class_weight: Mapping[int, float] | None) -> list[float] | None:
        """The weight of each class, with 1 for those that are left out."""
        if class_weight is None:
            return None
        task = self.tasks[0]
        is_binary = isinstance(task, Binary) and task.classes == 1
        if len(self.tasks) > 1 or not (is_binary or isinstance(task, MultiClass)):
            raise ValueError(
                "`class_weight` needs one output that gives each sample one class; use "
                f"`sample_weight`. Received a student for {[t.description for t in self.tasks]}"
            )
        classes = range(max(2, task.classes))
        if not isinstance(class_weight, Mapping) or not set(class_weight) <= set(classes):
            raise ValueError(
                f"`class_weight` must be a dict whose keys are classes from 0 to {classes[-1]}. "
                f"Received: class_weight={class_weight}"
            )
        return [require_positive("class_weight", class_weight.get(c, 1.0), True) for c in classes]
