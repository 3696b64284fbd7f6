from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import keras

from keras_kd import weighting as weightings
from keras_kd.graph.layout import Layout
from keras_kd.objectives.coefficient import Coefficient, Setting
from keras_kd.objectives.context import Context
from keras_kd.tasks.regression import Regression
from keras_kd.tasks.task import Task
from keras_kd.teachers.panel import Statistics
from keras_kd.teachers.signals import output_key
from keras_kd.tensors import Tensor


class Term(NamedTuple):
    """An objective's loss before its coefficient, and the weights that it gave the teachers."""

    loss: Tensor
    trust: Sequence[Tensor]


class Objective(keras.Layer):
    """One term of the distillation loss. Subclasses implement `attach` and `compute`.

    Args:
        weighting: How far each teacher is trusted: a name, a `Weighting` or fixed shares.
        weight: The term's coefficient: a number, or a Keras schedule of the trained batches.
        name: The term is logged as `<name>_loss`.

    Attributes:
        needs: For each teacher that it learns from, the keys of the signals that it reads.
    """

    default_name: ClassVar[str]
    reads_maps: ClassVar[bool] = False

    def __init__(self, weighting: weightings.Choice, weight: Setting, name: str | None) -> None:
        super().__init__(name=name or self.default_name, dtype="float32")
        self.weighting = weightings.get(weighting)
        self.weight = Coefficient("weight", weight)
        self.needs: Mapping[str, Sequence[str]] = {}
        self.is_claimed = False

    @property
    def reads_outputs(self) -> bool:
        """Whether the teachers must have the student's classes."""
        return self.weighting.reads_outputs

    @property
    def is_calibrated(self) -> bool:
        return True

    def attach(self, student: Layout, teachers: Mapping[str, Layout]) -> list[str]:
        """Makes the variables and sets `needs`. Returns a warning for whatever it left out."""
        raise NotImplementedError

    def require_suits(self, task: Task) -> None:
        """Raises if a setting makes no sense for an output of the student."""
        if self.weighting.needs_classes and isinstance(task, Regression):
            raise ValueError(
                "`weighting` must not read class probabilities, since the task is a regression. "
                f"Received: {type(self.weighting).__name__}"
            )

    def calibrate(self, statistics: Statistics, output_variance: float) -> None:
        """Takes note of the teachers, once, as training starts.

        Args:
            statistics: Those of each teacher's maps.
            output_variance: In a regression, the size of the other terms. Otherwise 1.
        """

    def compute(self, context: Context) -> Term:
        raise NotImplementedError

    def describe(self) -> str:
        """What it compares, for `summary`."""
        raise NotImplementedError

    def judged_by(self, teacher: Layout) -> list[str]:
        """The signals that the weighting reads."""
        return [output_key(output) for output in teacher.outputs] if self.reads_outputs else []

    def get_config(self) -> dict[str, Any]:
        return {"weighting": self.weighting, "weight": self.weight.serialize(), "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))


def missing_taps(owner: str, found: int, needed: int) -> str:
    """Says that a model has too few taps, and how to supply them."""
    how = (
        "`student_features=[...]`"
        if owner == "the student"
        else "`kd.Teacher(model, features=[...])`"
    )
    return (
        f"{owner} offers {found} of the {needed} feature taps needed. Taps are found only in "
        f"Functional and Sequential models. Name its layers with {how}, or let it return its "
        "maps and select those outputs in the same way."
    )
