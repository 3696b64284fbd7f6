from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_kd.arguments import require_count
from keras_kd.graph.extractor import Extractor
from keras_kd.graph.heads import Scores
from keras_kd.graph.layout import Layout
from keras_kd.objectives.coefficient import Setting
from keras_kd.objectives.context import Context
from keras_kd.objectives.logits import Logits
from keras_kd.objectives.objective import Term
from keras_kd.teachers.signals import map_key
from keras_kd.tensors import Tensor
from keras_kd.tensors.resize import resize
from keras_kd.weighting import Choice


@keras.saving.register_keras_serializable("keras_kd")
class Regions(Logits):
    """Compares what each model's own head makes of each region of its last map.

    An image then gives many targets instead of one, and they reach the student's classifier with
    no adapter between. Related: Wei, Luo and Luo, *Scale Decoupled Distillation*, CVPR 2024.

    Args:
        loss, weighting, weight, temperature, name: See `Logits`.
        grid: The regions along each side, or fewer where a map is smaller.
        optional: Whether models without such a map are left out with a warning, not refused.

    >>> objective = Regions(grid=2)
    """

    default_name = "region"
    reads_maps = True

    def __init__(
        self,
        loss: keras.losses.Loss | None = None,
        weighting: Choice = "uniform",
        weight: Setting = 1.0,
        temperature: Setting | None = None,
        grid: int = 4,
        optional: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(loss, weighting, weight, temperature, name)
        self.grid = require_count("grid", grid)
        self.optional = optional

    def attach(self, student: Layout, teachers: Mapping[str, Layout]) -> list[str]:
        self.student_tap = student.taps[-1]
        self.needs = {
            name: [map_key(layout.taps[-1]), *self.judged_by(layout)]
            for name, layout in teachers.items()
        }
        return []

    def compute(self, context: Context) -> Term:
        names = list(self.needs)
        maps = context.student_maps[self.student_tap.index]
        ours = self._by_region(context.student, maps)
        theirs = [
            self._by_region(teacher.extractor, teacher[self.needs[name][0]])
            for name, teacher in ((name, context.teachers[name]) for name in names)
        ]
        trust = context.trust(self.weighting, names)
        total = 0.0
        for index, (target, weights) in enumerate(zip(context.targets, trust, strict=True)):
            loss = self._function(target, context.step, self.grid**2)
            errors = ops.stack([target.task.compare(loss, t[index], ours[index]) for t in theirs])
            errors = ops.mean(ops.reshape(errors, (len(names), -1, self.grid**2)), axis=-1)
            total += context.output_weights[index] * ops.mean(
                ops.sum(weights * errors, axis=0) * target.emphasis
            )
        return Term(total, trust)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"grid": self.grid, "optional": self.optional}

    def _by_region(self, model: Extractor, maps: Tensor) -> list[Scores]:
        regions = resize(maps, (self.grid, self.grid))
        return model.run_head(ops.reshape(regions, (-1, 1, 1, maps.shape[-1])))
