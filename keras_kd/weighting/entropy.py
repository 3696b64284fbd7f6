import keras
from keras import ops

from keras_kd.tensors import Tensor
from keras_kd.weighting.weighting import Evidence, Weighting, favour_small

# Teachers that are all certain have no entropy to share out, and then get equal weights.
SMALLEST_ENTROPY = 1e-12


@keras.saving.register_keras_serializable("keras_kd")
class Entropy(Weighting):
    """`(1 - H / sum over teachers of H) / (K - 1)`, where H is the entropy of a prediction.

    It needs no labels, and so trusts a teacher that is confidently wrong. Kwon, Na, Lee and Kim,
    *Adaptive Knowledge Distillation Based on Entropy*, ICASSP 2020.

    >>> sure_and_unsure = ops.array([[[3.0, 0.0]], [[0.0, 0.0]]])
    >>> [round(float(w), 2) for w in Entropy()(sure_and_unsure)[:, 0]]
    [0.78, 0.22]
    """

    needs_classes = True

    def weigh(self, evidence: Evidence) -> Tensor:
        log_probabilities = ops.log_softmax(evidence.teacher_logits)
        entropy = -ops.sum(ops.exp(log_probabilities) * log_probabilities, axis=-1)
        if len(entropy.shape) > len(evidence.label_losses.shape):
            entropy = ops.mean(entropy, axis=-1)
        entropy += SMALLEST_ENTROPY
        return favour_small(entropy / ops.sum(entropy, axis=0))
