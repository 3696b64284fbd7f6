import keras
from keras import ops

from keras_kd.tensors import Tensor
from keras_kd.weighting.weighting import Evidence, Weighting


@keras.saving.register_keras_serializable("keras_kd")
class Posterior(Weighting):
    """The softmax over teachers of minus their label losses: Bayes's rule, from an even prior.

    It equals `Confidence` for two teachers. For more, it lets one teacher take all the weight.

    >>> one_right = ops.array([[[3.0, 0.0]], [[0.0, 3.0]], [[0.0, 3.0]]])
    >>> [round(float(w), 2) for w in Posterior()(one_right, ops.array([0]))[:, 0]]
    [0.91, 0.05, 0.05]
    """

    needs_labels = True

    def weigh(self, evidence: Evidence) -> Tensor:
        return ops.exp(ops.log_softmax(-evidence.label_losses, axis=0))
