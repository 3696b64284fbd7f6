"""The CIFAR ResNets of the distillation papers, plain and wide."""

from collections.abc import Callable, Sequence

from keras import KerasTensor, layers

from keras_kd.models.blocks import (
    Architecture,
    conv,
    conv_norm,
    conv_norm_relu,
    norm,
    relu,
    scale_width,
)

Block = Callable[[KerasTensor, int, int, str], KerasTensor]


def plain_resnet(depth: int, is_x4: bool = False) -> Architecture:
    def body(x: KerasTensor, width: float) -> KerasTensor:
        channels = (32, 64, 128, 256) if is_x4 else (16, 16, 32, 64)
        stem, *stages = (scale_width(count, width) for count in channels)
        return _stages(conv_norm_relu(x, stem, "stem"), _basic_block, stages, (depth - 2) // 6)

    return Architecture(f"resnet{depth}{'x4' * is_x4}", body)


def wide_resnet(depth: int, factor: int) -> Architecture:
    def body(x: KerasTensor, width: float) -> KerasTensor:
        stages = [scale_width(count * factor, width) for count in (16, 32, 64)]
        x = conv(x, scale_width(16, width), "stem")
        x = _stages(x, _preactivated_block, stages, (depth - 4) // 6)
        return relu(norm(x, "top"), "top")

    return Architecture(f"wrn_{depth}_{factor}", body)


def _stages(x: KerasTensor, block: Block, widths: Sequence[int], repeats: int) -> KerasTensor:
    for stage, filters in enumerate(widths, start=1):
        for index in range(1, repeats + 1):
            x = block(
                x, filters, 2 if stage > 1 and index == 1 else 1, f"stage{stage}_block{index}"
            )
    return x


def _basic_block(x: KerasTensor, filters: int, stride: int, name: str) -> KerasTensor:
    residual = conv_norm_relu(x, filters, f"{name}_a", stride=stride)
    residual = conv_norm(residual, filters, f"{name}_b")
    if stride > 1 or x.shape[-1] != filters:
        x = conv_norm(x, filters, f"{name}_shortcut", size=1, stride=stride)
    return relu(layers.Add(name=f"{name}_add")([residual, x]), name)


def _preactivated_block(x: KerasTensor, filters: int, stride: int, name: str) -> KerasTensor:
    activated = relu(norm(x, f"{name}_input"), f"{name}_input")
    residual = conv_norm_relu(activated, filters, f"{name}_a", stride=stride)
    residual = conv(residual, filters, f"{name}_b")
    if stride > 1 or x.shape[-1] != filters:
        x = conv(activated, filters, f"{name}_shortcut", size=1, stride=stride)
    return layers.Add(name=f"{name}_out")([residual, x])
