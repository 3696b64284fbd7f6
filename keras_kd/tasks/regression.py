from keras import ops

from keras_kd.graph.heads import Scores
from keras_kd.tasks.task import Labels, LossFunction, Task, find_offender
from keras_kd.tensors import Tensor


def squared_error(target: Tensor, prediction: Tensor) -> Tensor:
    return ops.mean(ops.square(prediction - target), axis=-1)


class Regression(Task):
    """Outputs that are compared as they are, since they are not logits."""

    description = "regression"

    @property
    def rule(self) -> str:
        return "finite"

    def read(self, y: Tensor) -> Labels:
        y = self.with_last_axis(y)
        # A loss of the user's own may pair one label with several outputs, such as quantiles.
        self.require_shape(y, (1 if y.shape[-1] == 1 else self.classes,))
        is_finite = ops.isfinite(y)
        everywhere = ops.ones_like(y[..., 0], "bool")
        values = ops.where(is_finite, y, 0.0)
        return Labels(values, everywhere, everywhere, find_offender(y, is_finite))

    def usual_loss(self, labels: Tensor, scores: Scores) -> Tensor:
        return squared_error(labels, scores.prediction)

    def compare(self, loss: LossFunction, teacher: Scores, student: Scores) -> Tensor:
        return loss(teacher.prediction, student.prediction)
