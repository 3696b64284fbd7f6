"""The CIFAR VGG networks of the distillation papers."""

import keras
from keras import KerasTensor, layers

from keras_kd.models.blocks import ImageShape, classifier, conv_norm, scale_width

BLOCK_WIDTHS = (64, 128, 256, 512, 512)
POOLED_BLOCKS = 3


def vgg8(
    classes: int = 100, input_shape: ImageShape = (32, 32, 3), width: float = 1.0
) -> keras.Model:
    """An untrained VGG-8 that takes 0-255 pixels and returns logits.

    Args:
        classes: The number of logits.
        input_shape: Height, width and channels of one image.
        width: Multiplies every layer's number of channels.
    """

    def body(x: KerasTensor) -> KerasTensor:
        for block, channels in enumerate(BLOCK_WIDTHS, start=1):
            x = conv_norm(x, scale_width(channels, width), f"block{block}", bias=True)
            x = layers.ReLU(name=f"block{block}_out")(x)
            if block <= POOLED_BLOCKS:
                x = layers.MaxPooling2D(2, name=f"block{block}_pool")(x)
        return x

    return classifier(body, classes, input_shape, "vgg8")
