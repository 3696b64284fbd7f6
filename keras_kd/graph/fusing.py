"""Gives half-precision BatchNorm layers TensorFlow's single kernel for training.

Keras casts the whole map to float32 and back, and normalises it in a dozen passes. On a CPU that
costs about as much as half precision saves on the convolutions.
"""

from dataclasses import replace

import keras
from keras import layers, ops

from keras_kd.graph.graph import Call, Graph
from keras_kd.tensors import Tensor
from keras_kd.tensors.backend import on_tensorflow


def fuse_batch_norm(graph: Graph) -> Graph:
    """A graph that computes the same, with the same variables."""
    calls = [
        replace(call, operation=_FusedBatchNorm(call.operation)) if _can_fuse(call) else call
        for call in graph.calls
    ]
    return replace(graph, calls=tuple(calls))


def _can_fuse(call: Call) -> bool:
    norm = call.operation
    return (
        on_tensorflow()
        and type(norm) is layers.BatchNormalization
        and norm.dtype_policy.name.startswith("mixed")
        and len(call.outputs[0].shape) == 4
        and norm.axis in (-1, 3)
        and norm.scale
        and norm.center
        and not (norm.synchronized or norm.renorm or norm.activity_regularizer)
    )


class _FusedBatchNorm(keras.Layer):
    def __init__(self, norm: layers.BatchNormalization) -> None:
        super().__init__(name=norm.name, dtype=norm.dtype_policy)
        self.norm = norm
        self.supports_masking = True
        self.built = True

    def call(self, inputs: Tensor, training: bool = False, mask: Tensor | None = None) -> Tensor:
        import tensorflow as tf

        norm = self.norm
        if not (training and norm.trainable) or mask is not None:
            return norm(inputs, training=training, mask=mask)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, norm.gamma.value, norm.beta.value, epsilon=norm.epsilon
        )
        # The kernel reports the unbiased variance, and Keras keeps the plain one.
        count = ops.cast(tf.size(inputs) // inputs.shape[-1], "float32")
        variance *= ops.maximum(count - 1, 1) / count
        for average, value in ((norm.moving_mean, mean), (norm.moving_variance, variance)):
            average.assign(average.value * norm.momentum + value * (1 - norm.momentum))
        return outputs
