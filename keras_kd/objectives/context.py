from collections.abc import Sequence
from dataclasses import dataclass

from keras import ops

from keras_kd.graph.heads import Scores
from keras_kd.tasks.target import Target
from keras_kd.teachers.signals import Signals
from keras_kd.tensors import Tensor
from keras_kd.tensors.grids import flatten_positions, to_grid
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

    @property
    def counted_samples(self) -> Tensor:
        """1 for each sample that counts at any position of any output, else 0."""
        masks = [ops.max(flatten_positions(t.counted[..., None]), (1, 2)) for t in self.targets]
        return ops.max(ops.stack(masks), axis=0)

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

    def weighted_sum(self, errors: Sequence[Sequence[Tensor]], trust: Sequence[Tensor]) -> Tensor:
        """The batch mean of the teachers' errors, each weighted by its trust, summed over them.

        Each teacher has a list of errors: per sample, or per position of a map of any size.
        """
        total = 0.0
        for target, weights in zip(self.targets, trust, strict=True):
            for teacher, listed in enumerate(errors):
                share = weights[teacher] * target.emphasis
                total += sum(ops.mean(to_grid(share, tuple(ops.shape(x)[1:])) * x) for x in listed)
        return total / len(self.targets)
