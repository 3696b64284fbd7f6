from collections.abc import Sequence
from dataclasses import dataclass

from keras import ops

from keras_kd.graph.heads import Scores
from keras_kd.tasks.target import Target
from keras_kd.teachers.signals import Signals
from keras_kd.tensors import Tensor
from keras_kd.tensors.grids import to_grid
from keras_kd.weighting import Weighting


@dataclass(frozen=True)
class Context:
    """All that an objective can see of one batch.

    Attributes:
        targets: One for each output of the student.
        output_weights: For each output, its entry in `compile`'s `loss_weights`.
        student_maps: The student's taps in float32, by `Tap.index`.
        teachers: Each teacher's signals, by name.
        step: The number of batches trained so far.
    """

    targets: Sequence[Target]
    output_weights: Sequence[float]
    student_maps: dict[int, Tensor]
    teachers: dict[str, Signals]
    step: Tensor
    training: bool

    def trust(
        self,
        weighting: Weighting,
        names: Sequence[str],
        scores: Sequence[Sequence[Scores]] | None = None,
    ) -> list[Tensor]:
        """For each target, the named teachers' weights: (K, batch, *positions).

        The teachers are judged by their outputs, unless other `scores` stand in for them.
        """
        if not weighting.reads_outputs:
            return [target.trust(weighting, len(names)) for target in self.targets]
        scores = scores or [self.teachers[name].scores() for name in names]
        by_target = zip(self.targets, zip(*scores, strict=True), strict=True)
        return [target.trust(weighting, teachers) for target, teachers in by_target]

    def weighted_sum(self, errors: Sequence[Tensor], trust: Sequence[Tensor]) -> Tensor:
        """The batch mean of the teachers' errors, each weighted by its trust, summed over them.

        Each teacher's errors are per sample, or per position of a map of any size.
        """
        total = 0.0
        for target, weights in zip(self.targets, trust, strict=True):
            for teacher, error in enumerate(errors):
                grid = to_grid(weights[teacher] * target.emphasis, tuple(ops.shape(error)[1:]))
                total += ops.mean(grid * error)
        return total / len(self.targets)
