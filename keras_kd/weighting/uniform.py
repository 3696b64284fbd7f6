import keras
from keras import ops

from keras_kd.tensors import Tensor
from keras_kd.weighting.weighting import Evidence, Weighting


@keras.saving.register_keras_serializable("keras_kd")
class Uniform(Weighting):
    """`1 / K` for every teacher.

    >>> ops.convert_to_numpy(Uniform()(ops.zeros((4, 1, 3))))[:, 0].tolist()
    [0.25, 0.25, 0.25, 0.25]
    """

    reads_outputs = False

    def weigh(self, evidence: Evidence) -> Tensor:
        return ops.ones_like(evidence.label_losses) / evidence.label_losses.shape[0]
