"""Pieces that the papers' CIFAR networks share."""

from collections.abc import Callable

import keras
from keras import KerasTensor, layers

ImageShape = tuple[int, int, int]


def scale_width(channels: int, width: float) -> int:
    if width <= 0:
        raise ValueError(f"`width` must be positive. Received: width={width}")
    return max(1, round(channels * width))


def conv_norm(
    x: KerasTensor, filters: int, name: str, size: int = 3, stride: int = 1, bias: bool = False
) -> KerasTensor:
    x = layers.Conv2D(
        filters,
        size,
        strides=stride,
        padding="same",
        use_bias=bias,
        kernel_initializer=keras.initializers.VarianceScaling(2.0, "fan_out"),
        name=f"{name}_conv",
    )(x)
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_norm")(x)


def classifier(
    body: Callable[[KerasTensor], KerasTensor], classes: int, input_shape: ImageShape, name: str
) -> keras.Model:
    """Wraps a body of convolutions: 0-255 pixels in, logits out."""
    images = keras.Input(input_shape, name="images")
    # Natural images have a mean near 128 and a deviation near 64.
    x = body(layers.Rescaling(1 / 64, offset=-2.0, name="rescaling")(images))
    x = layers.GlobalAveragePooling2D(name="pool")(x)
    return keras.Model(images, layers.Dense(classes, name="logits")(x), name=name)
