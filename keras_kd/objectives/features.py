from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_kd.graph.layout import Layout
from keras_kd.objectives.adapter import Adapter
from keras_kd.objectives.coefficient import Setting
from keras_kd.objectives.context import Context
from keras_kd.objectives.objective import Objective, Term, missing_taps, require_plain_reduction
from keras_kd.teachers.panel import Statistics
from keras_kd.teachers.signals import map_key
from keras_kd.tensors.resize import positions
from keras_kd.weighting import Weighting

DEFAULT_FEATURE_WEIGHT = 30.0


@keras.saving.register_keras_serializable("keras_kd")
class Features(Objective):
    """Compares the student's last map, through one adapter for each teacher, with that teacher's.

    Args:
        loss: A `keras.losses.Loss` of two maps that gives one value for each position or each
            sample. The mean squared error by default.
        weighting, weight, name: See `Objective`.
        normalize: Whether to divide a teacher's map by its root mean square. `False` is the
            published form, whose `weight` suits only features of about unit size.
        through_head: Whether a teacher is judged by what its own head makes of the adapted map,
            as in CA-MKD, rather than by its logits. The logits serve where a head is out of reach.
        optional: Whether models without taps are left out with a warning, rather than refused.

    >>> objective = Features(weight=50 / 3, normalize=False)
    """

    default_name = "feature"
    reads_maps = True

    def __init__(
        self,
        loss: keras.losses.Loss | None = None,
        weighting: str | Weighting = "confidence",
        weight: Setting = DEFAULT_FEATURE_WEIGHT,
        normalize: bool = True,
        through_head: bool = True,
        optional: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(weighting, weight, name)
        self.loss = keras.losses.MeanSquaredError(dtype="float32") if loss is None else loss
        if not isinstance(self.loss, keras.losses.Loss):
            raise ValueError(f"`loss` must be a `keras.losses.Loss`. Received: loss={loss!r}")
        require_plain_reduction(self.loss)
        self.normalize = normalize
        self.unit = self.add_weight((), "ones", trainable=False, name="unit")
        self.through_head = through_head
        self.optional = optional
        self.adapters: list[Adapter] = []

    @property
    def is_calibrated(self) -> bool:
        return all(adapter.scale.numpy() > 0 for adapter in self.adapters)

    def attach(self, student: Layout, teachers: Mapping[str, Layout]) -> list[str]:
        unreachable = [name for name, layout in teachers.items() if not layout.taps]
        unreachable = unreachable if student.taps else ["the student"]
        if unreachable and not self.optional:
            raise ValueError(
                f"The feature term cannot be computed: {missing_taps(unreachable[0], 0, 1)}"
            )
        reached = {name: t for name, t in teachers.items() if t.taps and student.taps}
        has_heads = all(layout.has_head for layout in reached.values())
        self.uses_heads = self.through_head and self.reads_outputs and has_heads
        self.student_tap = student.taps[-1] if student.taps else None
        self.needs = {
            name: [map_key(layout.taps[-1]), *self.judged_by(layout)]
            for name, layout in reached.items()
        }
        self.adapters = [
            Adapter(student.taps[-1].channels, layout.taps[-1].channels, f"adapter_{index}")
            for index, layout in enumerate(reached.values())
        ]
        return [
            f"The feature term is dropped for {o}: {missing_taps(o, 0, 1)}" for o in unreachable
        ]

    def calibrate(self, statistics: Statistics, output_variance: float) -> None:
        self.unit.assign(output_variance if self.normalize else 1.0)
        for adapter, (name, keys) in zip(self.adapters, self.needs.items(), strict=True):
            adapter.calibrate(statistics[name][keys[0]], self.normalize)

    def compute(self, context: Context) -> Term:
        assert self.student_tap is not None
        student_map = context.student_maps[self.student_tap.index]
        errors, scores = [], []
        for adapter, (name, keys) in zip(self.adapters, self.needs.items(), strict=True):
            teacher = context.teachers[name]
            teacher_map = teacher[keys[0]]
            adapted = adapter.adapt(student_map, positions(teacher_map), context.training)
            errors.append(self.loss.call(teacher_map * ops.reciprocal(adapter.scale), adapted))
            if self.uses_heads:
                scores.append(teacher.extractor.run_head(adapted * adapter.scale))
        trust = context.trust(self.weighting, list(self.needs), scores)
        return Term(context.weighted_sum(errors, trust) * self.unit, trust)

    def describe(self) -> str:
        judged = ", judged through the teachers' heads" if self.uses_heads else ""
        return f"{type(self.loss).__name__} on the last maps{judged}"

    def get_config(self) -> dict[str, Any]:
        names = ("loss", "normalize", "through_head", "optional")
        return super().get_config() | {name: getattr(self, name) for name in names}
