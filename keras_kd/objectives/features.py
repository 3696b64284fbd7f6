from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_kd.arguments import unknown_name
from keras_kd.graph.layout import Layout, Tap, spread
from keras_kd.losses import FSP, SoftTargets, StructureLoss
from keras_kd.objectives.adapter import Adapter
from keras_kd.objectives.coefficient import Setting
from keras_kd.objectives.comparison import require_loss, with_arguments
from keras_kd.objectives.context import Context
from keras_kd.objectives.objective import Objective, Term, missing_taps
from keras_kd.teachers.panel import Statistics
from keras_kd.teachers.signals import map_key
from keras_kd.tensors import Tensor
from keras_kd.tensors.resize import positions
from keras_kd.weighting import Choice

DEFAULT_FEATURE_WEIGHT = 30.0
DEPTHS = ("last", "middle", "all")


class Link(NamedTuple):
    """One tap of the student and one of a teacher, with the position of their adapter, if any."""

    student: Tap
    teacher: Tap
    adapter: int | None


@keras.saving.register_keras_serializable("keras_kd")
class Features(Objective):
    """Compares the student's maps with each teacher's, through an adapter for each pair.

    Args:
        loss: A `keras.losses.Loss` of two maps that gives one value for each position or each
            sample. The mean squared error by default. A `kd.losses.StructureLoss` gets the maps
            with no adapter. If its `call` names `mask`, that is 0 where a sample does not count.
        weighting, weight, name: See `Objective`.
        normalize: Whether to divide a teacher's map by its root mean square. `False` is the
            published form, whose `weight` suits only features of about unit size.
        depth: Which taps to compare: `"last"`, `"middle"`, or the sum over `"all"`.
        through_head: Whether a teacher's label loss is that of its own head on the adapted last
            map, as in CA-MKD, rather than that of its logits. The logits serve where a head is
            out of reach, or there is no such map.
        optional: Whether models without taps are left out with a warning, rather than refused.

    >>> objective = Features(weight=50 / 3, normalize=False)
    """

    default_name = "feature"
    reads_maps = True

    def __init__(
        self,
        loss: keras.losses.Loss | None = None,
        weighting: Choice = "confidence",
        weight: Setting = DEFAULT_FEATURE_WEIGHT,
        normalize: bool = True,
        depth: str = "last",
        through_head: bool = True,
        optional: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(weighting, weight, name)
        self.loss = keras.losses.MeanSquaredError(dtype="float32") if loss is None else loss
        is_suitable = not isinstance(self.loss, (SoftTargets, FSP))
        require_loss(self.loss, is_suitable, "of two feature maps, such as `kd.losses.RKD()`")
        if depth not in DEPTHS:
            raise unknown_name("depth", depth, DEPTHS)
        self.normalize = normalize
        self.depth = depth
        self.through_head = through_head
        self.optional = optional
        self.unit = self.add_weight((), "zeros", trainable=False, name="unit")
        self.adapters: list[Adapter] = []

    @property
    def is_calibrated(self) -> bool:
        return bool(self.unit.numpy() > 0)

    def attach(self, student: Layout, teachers: Mapping[str, Layout]) -> list[str]:
        unreachable = [name for name, layout in teachers.items() if not layout.taps]
        unreachable = unreachable if student.taps else ["the student"]
        if unreachable and not self.optional:
            raise ValueError(
                f"The feature term cannot be computed: {missing_taps(unreachable[0], 0, 1)}"
            )
        reached = {name: t for name, t in teachers.items() if t.taps and student.taps}
        self.links = {name: self._link(student, layout) for name, layout in reached.items()}
        self.needs = {
            name: [*(map_key(link.teacher) for link in self.links[name]), *self.judged_by(layout)]
            for name, layout in reached.items()
        }
        self.uses_heads = (
            self.through_head
            and self.weighting.needs_labels
            and self.depth != "middle"
            and not isinstance(self.loss, StructureLoss)
            and all(layout.has_head for layout in reached.values())
        )
        return [
            f"The feature term is dropped for {o}: {missing_taps(o, 0, 1)}" for o in unreachable
        ]

    def calibrate(self, statistics: Statistics, output_variance: float) -> None:
        self.unit.assign(output_variance if self.normalize else 1.0)
        for name, links in self.links.items():
            for link in links:
                if link.adapter is not None:
                    measured = statistics[name][map_key(link.teacher)]
                    self.adapters[link.adapter].calibrate(measured, self.normalize)

    def compute(self, context: Context) -> Term:
        loss = with_arguments(self.loss, mask=context.counted_samples)
        errors: list[list[Tensor]] = []
        scores = []
        for name, links in self.links.items():
            teacher = context.teachers[name]
            errors.append([])
            for link in links:
                theirs, ours = (
                    teacher[map_key(link.teacher)],
                    context.student_maps[link.student.index],
                )
                if link.adapter is not None:
                    adapter = self.adapters[link.adapter]
                    ours = adapter.adapt(ours, positions(theirs), context.training)
                    theirs = theirs * ops.reciprocal(adapter.scale)
                errors[-1].append(loss(theirs, ours))
            if self.uses_heads:
                scores.append(teacher.extractor.run_head(ours * adapter.scale))
        trust = context.trust(self.weighting, list(self.needs), scores)
        return Term(context.weighted_sum(errors, trust) * self.unit, trust)

    def describe(self) -> str:
        maps = "all the maps" if self.depth == "all" else f"the {self.depth} maps"
        judged = ", judged through the teachers' heads" if self.uses_heads else ""
        return f"{type(self.loss).__name__} on {maps}{judged}"

    def get_config(self) -> dict[str, Any]:
        names = ("loss", "normalize", "depth", "through_head", "optional")
        return super().get_config() | {name: getattr(self, name) for name in names}

    def _link(self, student: Layout, teacher: Layout) -> list[Link]:
        both = (student.taps, teacher.taps)
        if self.depth == "middle":
            chosen = [[taps[len(taps) // 2]] for taps in both]
        else:
            count = min(map(len, both)) if self.depth == "all" else 1
            chosen = [spread(taps, count) for taps in both]
        links = []
        for ours, theirs in zip(*chosen, strict=True):
            if isinstance(self.loss, StructureLoss):
                self.loss.require_shapes(theirs.shape, ours.shape)
                links.append(Link(ours, theirs, None))
            else:
                index = len(self.adapters)
                self.adapters.append(Adapter(ours.channels, theirs.channels, f"adapter_{index}"))
                links.append(Link(ours, theirs, index))
        return links
