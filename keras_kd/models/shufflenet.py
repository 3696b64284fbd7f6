"""ShuffleNetV2, as the distillation papers adapt it to CIFAR.

It uses only Keras's own operations, so that a saved student loads without `keras_kd`.
"""

import numpy as np
from keras import KerasTensor, ops

from keras_kd.models.blocks import conv_norm_relu, depthwise_norm, scale_width

# The channels in each half of a stage, and its basic units.
STAGES = ((58, 3), (116, 7), (232, 3))


def shufflenet_v2_body(x: KerasTensor, width: float) -> KerasTensor:
    x = conv_norm_relu(x, scale_width(24, width), "stem", size=1)
    for stage, (channels, units) in enumerate(STAGES, start=1):
        half, name = scale_width(channels, width), f"stage{stage}_down"
        shortcut = depthwise_norm(x, f"{name}_shortcut_depthwise", stride=2)
        shortcut = conv_norm_relu(shortcut, half, f"{name}_shortcut", size=1)
        x = _interleave(shortcut, _branch(x, half, name, stride=2))
        for unit in range(1, units + 1):
            kept, changed = ops.split(x, 2, axis=-1)
            x = _interleave(kept, _branch(changed, half, f"stage{stage}_unit{unit}", stride=1))
    return conv_norm_relu(x, scale_width(1024, width), "top", size=1)


def _branch(x: KerasTensor, filters: int, name: str, stride: int) -> KerasTensor:
    x = conv_norm_relu(x, filters, f"{name}_a", size=1)
    x = depthwise_norm(x, f"{name}_depthwise", stride)
    return conv_norm_relu(x, filters, f"{name}_b", size=1)


def _interleave(first: KerasTensor, second: KerasTensor) -> KerasTensor:
    """The channel shuffle of the two halves, joined."""
    if None not in first.shape[1:]:
        pairs = ops.stack([first, second], axis=-1)
        return ops.reshape(pairs, (-1, *first.shape[1:-1], 2 * first.shape[-1]))
    # Gathering is slower, but needs no height or width.
    order = np.arange(2 * first.shape[-1]).reshape(2, -1).T.ravel()
    return ops.take(ops.concatenate([first, second], axis=-1), order, axis=-1)
