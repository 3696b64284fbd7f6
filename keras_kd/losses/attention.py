import keras
from keras import ops

from keras_kd.losses.structure import StructureLoss, unit_rows
from keras_kd.tensors import Tensor
from keras_kd.tensors.grids import flatten_positions
from keras_kd.tensors.resize import positions, resize, smaller


@keras.saving.register_keras_serializable("keras_kd")
class Attention(StructureLoss):
    """The mean squared difference of where two maps are active.

    A map's attention is its channel mean of squares, scaled to length 1. The larger map is pooled
    first. Zagoruyko and Komodakis, *Paying More Attention to Attention*, ICLR 2017.

    >>> left, right = ops.array([[[1.0], [0.0]]]), ops.array([[[0.0, 0.0], [5.0, 5.0]]])
    >>> float(Attention()(left, right))
    1.0
    """

    def call(self, teacher: Tensor, student: Tensor) -> Tensor:
        self.require_shapes(tuple(teacher.shape[1:]), tuple(student.shape[1:]))
        sizes = [
            smaller(*pair) for pair in zip(positions(teacher), positions(student), strict=True)
        ]
        theirs, ours = (
            unit_rows(ops.mean(ops.square(flatten_positions(resize(x, sizes))), axis=-1))
            for x in (teacher, student)
        )
        return ops.mean(ops.square(ours - theirs), axis=-1)

    def require_shapes(
        self, teacher: tuple[int | None, ...], student: tuple[int | None, ...]
    ) -> None:
        if len(teacher) != len(student) or len(teacher) < 2:
            raise ValueError(
                "`Attention` must get two maps with the same axes of positions. "
                f"Received shapes: teacher={teacher}, student={student}"
            )
