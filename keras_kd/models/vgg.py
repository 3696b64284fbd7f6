"""The CIFAR VGG networks of the distillation papers."""

from keras import KerasTensor, layers

from keras_kd.models.blocks import Architecture, conv_norm_relu, scale_width

BLOCK_WIDTHS = (64, 128, 256, 512, 512)
POOLED_BLOCKS = 3


def vgg_of_depth(depth: int) -> Architecture:
    def body(x: KerasTensor, width: float) -> KerasTensor:
        for block, channels in enumerate(BLOCK_WIDTHS, start=1):
            for unit in range(1, (depth - 3) // len(BLOCK_WIDTHS) + 1):
                filters = scale_width(channels, width)
                x = conv_norm_relu(x, filters, f"block{block}_unit{unit}", bias=True)
            if block <= POOLED_BLOCKS:
                x = layers.MaxPooling2D(2, padding="same", name=f"block{block}_pool")(x)
        return x

    return Architecture(f"vgg{depth}", body)
