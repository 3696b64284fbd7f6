import keras
from keras import ops

from keras_kd.tensors import Tensor
from keras_kd.weighting.weighting import Evidence, Weighting, favour_small


@keras.saving.register_keras_serializable("keras_kd")
class Confidence(Weighting):
    """`(1 - softmax over teachers of their label losses) / (K - 1)`, and 1 for a single teacher.

    No teacher can get more than `1 / (K - 1)`. Zhang, Chen and Wang, *Confidence-Aware
    Multi-Teacher Knowledge Distillation*, ICASSP 2022.

    >>> right_and_wrong = ops.array([[[3.0, 0.0]], [[0.0, 3.0]]])
    >>> [round(float(w), 2) for w in Confidence()(right_and_wrong, ops.array([0]))[:, 0]]
    [0.95, 0.05]
    """

    needs_labels = True

    def weigh(self, evidence: Evidence) -> Tensor:
        return favour_small(ops.exp(ops.log_softmax(evidence.label_losses, axis=0)))
