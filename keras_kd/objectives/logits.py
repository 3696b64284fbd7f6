from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_kd.graph.layout import Layout
from keras_kd.losses import FSP, StructureLoss
from keras_kd.losses.soft_targets import DEFAULT_TEMPERATURE, SoftTargets
from keras_kd.objectives.coefficient import Coefficient, Setting
from keras_kd.objectives.comparison import require_loss, takes, with_arguments
from keras_kd.objectives.context import Context
from keras_kd.objectives.objective import Objective, Term
from keras_kd.tasks.inference import CROSS_ENTROPIES
from keras_kd.tasks.regression import Regression, squared_error
from keras_kd.tasks.target import Target
from keras_kd.tasks.task import LossFunction, Task
from keras_kd.tensors import Tensor
from keras_kd.weighting import Choice

UNSUITABLE = (*CROSS_ENTROPIES, keras.losses.KLDivergence, FSP, StructureLoss)


@keras.saving.register_keras_serializable("keras_kd")
class Logits(Objective):
    """Compares the student's logits with each teacher's.

    A regression output is no logit: there, soft targets become the squared error.

    Args:
        loss: A `keras.losses.Loss` of `(teacher logits, student logits)`. `SoftTargets(4.0)` by
            default. Its `call` is also given whichever of these it names: `temperature`;
            `labels`, the true classes or -1, or `None`; and `mask`, 0 where a sample is left out.
        weighting, weight, name: See `Objective`.
        temperature: A number or a schedule that replaces the loss's own temperature.

    >>> objective = Logits(SoftTargets(2.0), weighting="uniform")
    >>> objective.temperature.assign(3.0)
    """

    default_name = "logit"

    def __init__(
        self,
        loss: keras.losses.Loss | None = None,
        weighting: Choice = "confidence",
        weight: Setting = 1.0,
        temperature: Setting | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(weighting, weight, name)
        self.loss = SoftTargets() if loss is None else loss
        is_suitable = not isinstance(self.loss, UNSUITABLE)
        kind = "that takes logits on both sides, such as `kd.losses.SoftTargets()`"
        require_loss(self.loss, is_suitable, kind)
        self.temperature = None
        if takes(self.loss, "temperature"):
            own = getattr(self.loss, "temperature", DEFAULT_TEMPERATURE)
            setting = own if temperature is None else temperature
            self.temperature = Coefficient("temperature", setting, or_zero=False)
        elif temperature is not None:
            raise ValueError(f"`temperature` needs a loss that has one. Received: loss={loss!r}")

    @property
    def reads_outputs(self) -> bool:
        return True

    def attach(self, student: Layout, teachers: Mapping[str, Layout]) -> list[str]:
        self.needs = {name: self.judged_by(layout) for name, layout in teachers.items()}
        return []

    def require_suits(self, task: Task) -> None:
        super().require_suits(task)
        if self.temperature is None or not isinstance(task, Regression):
            return
        if type(self.loss) is not SoftTargets:
            raise ValueError(
                "`loss` must not soften logits, since the task is a regression. "
                f"Received: {type(self.loss).__name__}"
            )
        if self.temperature.serialize() != DEFAULT_TEMPERATURE:
            raise ValueError(
                "`temperature` must be left out for regression, whose outputs are not softened. "
                f"Received: temperature={self.temperature.serialize()}"
            )

    def compute(self, context: Context) -> Term:
        names = list(self.needs)
        scores = [context.teachers[name].scores() for name in names]
        trust = context.trust(self.weighting, names, scores)
        total = 0.0
        for index, (target, weights) in enumerate(zip(context.targets, trust, strict=True)):
            loss = self._function(target, context.step)
            teachers = [target.align(outputs[index]) for outputs in scores]
            errors = ops.stack([target.task.compare(loss, t, target.scores) for t in teachers])
            total += context.output_weights[index] * ops.mean(
                ops.sum(weights * errors, axis=0) * target.emphasis
            )
        return Term(total, trust)

    def describe(self) -> str:
        temperature = "" if self.temperature is None else f" at T={float(self.temperature):g}"
        return f"{type(self.loss).__name__}{temperature} on the outputs"

    def get_config(self) -> dict[str, Any]:
        temperature = None if self.temperature is None else self.temperature.serialize()
        return super().get_config() | {"loss": self.loss, "temperature": temperature}

    def _function(self, target: Target, step: Tensor) -> LossFunction:
        if self.temperature is not None and isinstance(target.task, Regression):
            return squared_error
        temperature = None if self.temperature is None else self.temperature.at(step)
        return with_arguments(
            self.loss, temperature=temperature, labels=target.classes, mask=target.counted
        )
