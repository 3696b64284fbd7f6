"""MobileNetV2 at half width, as the distillation papers adapt it to CIFAR."""

from keras import KerasTensor, layers

from keras_kd.models.blocks import conv_norm, conv_norm_relu, depthwise_norm, relu, scale_width

# Expansion, channels, repeats and stride.
GROUPS = (
    (1, 8, 1, 1),
    (6, 12, 2, 1),
    (6, 16, 3, 2),
    (6, 32, 4, 2),
    (6, 48, 3, 1),
    (6, 80, 3, 2),
    (6, 160, 1, 1),
)


def mobilenet_v2_body(x: KerasTensor, width: float) -> KerasTensor:
    x = conv_norm_relu(x, scale_width(16, width), "stem", stride=2)
    for group, (expansion, channels, repeats, stride) in enumerate(GROUPS, start=1):
        for block in range(1, repeats + 1):
            name, filters = f"group{group}_block{block}", scale_width(channels, width)
            x = _inverted_residual(x, expansion, filters, stride if block == 1 else 1, name)
    return conv_norm_relu(x, scale_width(1280, width), "top", size=1)


def _inverted_residual(
    x: KerasTensor, expansion: int, filters: int, stride: int, name: str
) -> KerasTensor:
    y = conv_norm_relu(x, x.shape[-1] * expansion, f"{name}_expand", size=1)
    y = relu(depthwise_norm(y, f"{name}_depthwise", stride), f"{name}_depthwise")
    y = conv_norm(y, filters, f"{name}_project", size=1)
    return layers.Add(name=f"{name}_out")([y, x]) if stride == 1 and x.shape[-1] == filters else y
