"""The CIFAR ResNets of the distillation papers."""

import keras
from keras import KerasTensor, layers

from keras_kd.models.blocks import ImageShape, classifier, conv_norm, scale_width


def resnet8(
    classes: int = 100, input_shape: ImageShape = (32, 32, 3), width: float = 1.0
) -> keras.Model:
    """An untrained ResNet-8. The arguments are those of `vgg8`."""
    return _resnet("resnet8", 1, (16, 16, 32, 64), classes, input_shape, width)


def resnet32x4(
    classes: int = 100, input_shape: ImageShape = (32, 32, 3), width: float = 1.0
) -> keras.Model:
    """An untrained ResNet-32 with stages four times as wide. The arguments are those of `vgg8`."""
    return _resnet("resnet32x4", 5, (32, 64, 128, 256), classes, input_shape, width)


def _resnet(
    name: str,
    blocks_per_stage: int,
    channels: tuple[int, ...],
    classes: int,
    input_shape: ImageShape,
    width: float,
) -> keras.Model:
    stem, *stages = (scale_width(count, width) for count in channels)

    def body(x: KerasTensor) -> KerasTensor:
        x = layers.ReLU(name="stem_out")(conv_norm(x, stem, "stem"))
        for stage, filters in enumerate(stages, start=1):
            for block in range(1, blocks_per_stage + 1):
                stride = 2 if stage > 1 and block == 1 else 1
                x = _basic_block(x, filters, stride, f"stage{stage}_block{block}")
        return x

    return classifier(body, classes, input_shape, name)


def _basic_block(x: KerasTensor, filters: int, stride: int, name: str) -> KerasTensor:
    residual = layers.ReLU(name=f"{name}_relu")(conv_norm(x, filters, f"{name}_a", stride=stride))
    residual = conv_norm(residual, filters, f"{name}_b")
    if stride > 1 or x.shape[-1] != filters:
        x = conv_norm(x, filters, f"{name}_shortcut", size=1, stride=stride)
    return layers.ReLU(name=f"{name}_out")(layers.Add(name=f"{name}_add")([residual, x]))
