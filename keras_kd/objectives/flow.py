import itertools
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_kd.graph.layout import Layout, Tap, spread
from keras_kd.losses.fsp import FSP, flow_matrix
from keras_kd.objectives.coefficient import Setting
from keras_kd.objectives.comparison import require_loss
from keras_kd.objectives.context import Context
from keras_kd.objectives.objective import Objective, Term, missing_taps
from keras_kd.objectives.projection import add_projection
from keras_kd.teachers.panel import Statistics
from keras_kd.teachers.signals import Signals, flow_key, map_key
from keras_kd.tensors import Tensor
from keras_kd.weighting import Choice

DEFAULT_FLOW_WEIGHT = 100.0


@keras.saving.register_keras_serializable("keras_kd")
class Flow(Objective):
    """Compares the flow matrices between neighbouring taps of the student and of each teacher.

    Where the two have different numbers of taps, the smaller number is kept, evenly spaced. Where
    two widths differ, the student's map is projected.

    Args:
        loss: An `FSP` loss, which holds the pooling and each pair's coefficient.
        weighting, weight, name: See `Objective`.
        normalize: Whether to divide each of a teacher's taps by its root mean square.

    >>> objective = Flow(FSP(pooling="max"), weight=5.0)
    """

    default_name = "fsp"
    reads_maps = True

    def __init__(
        self,
        loss: FSP | None = None,
        weighting: Choice = "uniform",
        weight: Setting = DEFAULT_FLOW_WEIGHT,
        normalize: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(weighting, weight, name)
        self.loss = FSP() if loss is None else loss
        require_loss(self.loss, isinstance(self.loss, FSP), "of the class `kd.losses.FSP`")
        self.normalize = normalize
        self.unit = self.add_weight((), "ones", trainable=False, name="unit")
        self.bridges: list[FlowBridge] = []

    @property
    def is_calibrated(self) -> bool:
        return all(bridge.scales.numpy().all() for bridge in self.bridges)

    def attach(self, student: Layout, teachers: Mapping[str, Layout]) -> list[str]:
        for owner, layout in [("the student", student), *teachers.items()]:
            if len(layout.taps) < 2:
                raise ValueError(
                    f"FSP cannot be computed: {missing_taps(owner, len(layout.taps), 2)}"
                )
        needs = {}
        for index, (name, layout) in enumerate(teachers.items()):
            count = min(len(student.taps), len(layout.taps))
            self.loss.weights_for(count - 1)
            bridge = FlowBridge(
                spread(student.taps, count), spread(layout.taps, count), self.loss.pooling, index
            )
            self.bridges.append(bridge)
            needs[name] = [*bridge.keys, *self.judged_by(layout)]
        self.needs = needs
        return []

    def calibrate(self, statistics: Statistics, output_variance: float) -> None:
        self.unit.assign(output_variance if self.normalize else 1.0)
        for bridge, name in zip(self.bridges, self.needs, strict=True):
            scales = [statistics[name][map_key(tap)].scale for tap in bridge.teacher_taps]
            bridge.scales.assign(
                np.array(scales if self.normalize else [1] * len(scales), "float32")
            )

    def compute(self, context: Context) -> Term:
        pairs = {pair for bridge in self.bridges for pair in bridge.student_pairs()}
        maps = context.student_maps
        # The student's matrices serve all the teachers.
        flows = {(i, j): flow_matrix(maps[i], maps[j], self.loss.pooling) for i, j in sorted(pairs)}
        errors = [
            [
                self.loss.compare_flows(
                    bridge.teacher_flows(context.teachers[n]), bridge.project(flows)
                )
            ]
            for bridge, n in zip(self.bridges, self.needs, strict=True)
        ]
        trust = context.trust(self.weighting, list(self.needs))
        return Term(context.weighted_sum(errors, trust) * self.unit, trust)

    def describe(self) -> str:
        counts = ", ".join(str(len(bridge.teacher_taps)) for bridge in self.bridges)
        return f"FSP over evenly spaced taps ({counts})"

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"loss": self.loss, "normalize": self.normalize}


class FlowBridge(keras.Layer):
    """Brings the student's flow matrices and one teacher's to the same shape and scale."""

    def __init__(
        self, student_taps: list[Tap], teacher_taps: list[Tap], pooling: str, index: int
    ) -> None:
        super().__init__(name=f"bridge_{index}", dtype="float32")
        self.student_taps = student_taps
        self.teacher_taps = teacher_taps
        self.keys = [flow_key(*pair, pooling) for pair in itertools.pairwise(teacher_taps)]
        self.scales = self.add_weight((len(teacher_taps),), "zeros", trainable=False, name="scales")
        self.projections = {
            str(i): add_projection(self, f"projection_{i}", ours.channels, theirs.channels)
            for i, (ours, theirs) in enumerate(zip(student_taps, teacher_taps, strict=True))
            if ours.channels != theirs.channels
        }
        self.built = True

    def student_pairs(self) -> list[tuple[int, int]]:
        return list(itertools.pairwise(tap.index for tap in self.student_taps))

    def teacher_flows(self, teacher: Signals) -> list[Tensor]:
        inverse = ops.reciprocal(self.scales)
        return [teacher[key] * (inverse[i] * inverse[i + 1]) for i, key in enumerate(self.keys)]

    def project(self, flows: Mapping[tuple[int, int], Tensor]) -> list[Tensor]:
        """Pᵢᵀ G Pⱼ is the flow between the projected maps, at a fraction of their cost."""
        projected = []
        for i, pair in enumerate(self.student_pairs()):
            flow = flows[pair]
            if str(i) in self.projections:
                flow = ops.einsum("bmn,mk->bkn", flow, self.projections[str(i)])
            if str(i + 1) in self.projections:
                flow = ops.einsum("bmn,nk->bmk", flow, self.projections[str(i + 1)])
            projected.append(flow)
        return projected
