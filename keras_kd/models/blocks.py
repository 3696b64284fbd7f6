"""Pieces that the papers' CIFAR networks share."""

from collections.abc import Callable

import keras
from keras import KerasTensor, layers

from keras_kd.arguments import require_count, require_positive

ImageShape = tuple[int | None, int | None, int]
Body = Callable[[KerasTensor, float], KerasTensor]


class Architecture:
    """Builds an untrained classifier that takes 0-255 pixels and returns logits, when called.

    Args:
        body: Maps scaled images and a width multiplier to the last feature map.
    """

    def __init__(self, name: str, body: Body) -> None:
        self.name = name
        self.body = body

    def __call__(
        self, classes: int = 100, input_shape: ImageShape = (32, 32, 3), width: float = 1.0
    ) -> keras.Model:
        """`input_shape` is that of one image. `width` multiplies every number of channels."""
        require_count("classes", classes)
        require_positive("width", width)
        if len(input_shape) != 3:
            raise ValueError(
                f"`input_shape` must be (height, width, channels). Received: {input_shape}"
            )
        images = keras.Input(input_shape, name="images")
        # Natural images have a mean near 128 and a deviation near 64.
        x = self.body(layers.Rescaling(1 / 64, offset=-2.0, name="rescaling")(images), width)
        x = layers.GlobalAveragePooling2D(name="pool")(x)
        return keras.Model(images, layers.Dense(classes, name="logits")(x), name=self.name)

    def __repr__(self) -> str:
        return f"Architecture({self.name!r})"


def scale_width(channels: int, width: float) -> int:
    return max(1, round(channels * width))


def conv(
    x: KerasTensor, filters: int, name: str, size: int = 3, stride: int = 1, bias: bool = False
) -> KerasTensor:
    if size == 1 and stride > 1 and x.shape[-1] < 16:
        # With oneDNN, TensorFlow 2.22 crashes on the gradient of so narrow a strided 1x1 kernel.
        x, stride = layers.MaxPooling2D(1, stride, name=f"{name}_stride")(x), 1
    initializer = keras.initializers.VarianceScaling(2.0, "fan_out")
    return layers.Conv2D(
        filters,
        size,
        stride,
        "same",
        use_bias=bias,
        kernel_initializer=initializer,
        name=f"{name}_conv",
    )(x)


def norm(x: KerasTensor, name: str) -> KerasTensor:
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_norm")(x)


def relu(x: KerasTensor, name: str) -> KerasTensor:
    return layers.ReLU(name=f"{name}_out")(x)


def conv_norm(
    x: KerasTensor, filters: int, name: str, size: int = 3, stride: int = 1, bias: bool = False
) -> KerasTensor:
    return norm(conv(x, filters, name, size, stride, bias), name)


def conv_norm_relu(
    x: KerasTensor, filters: int, name: str, size: int = 3, stride: int = 1, bias: bool = False
) -> KerasTensor:
    return relu(conv_norm(x, filters, name, size, stride, bias), name)


def depthwise_norm(x: KerasTensor, name: str, stride: int) -> KerasTensor:
    layer = layers.DepthwiseConv2D(3, stride, "same", use_bias=False, name=f"{name}_conv")
    return norm(layer(x), name)
