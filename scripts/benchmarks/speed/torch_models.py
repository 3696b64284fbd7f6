"""resnet32x4 and vgg8 in PyTorch. Each returns its last map and its logits."""

from torch import Tensor, nn

from benchmarks.speed import CLASSES


class Classifier(nn.Module):
    def __init__(self, body: list[nn.Module], channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*body)
        self.head = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, CLASSES)
        )
        self.channels = channels

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(images)
        return features, self.head(features)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        first, second = conv_norm(inputs, outputs, stride=stride), conv_norm(outputs, outputs)
        self.residual = nn.Sequential(first, nn.ReLU(inplace=True), second)
        self.shortcut = (
            conv_norm(inputs, outputs, 1, stride) if inputs != outputs else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        return (self.residual(x) + self.shortcut(x)).relu_()


def conv_norm(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, bias: bool = False
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=bias)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def resnet32x4() -> Classifier:
    body, channels = [conv_norm(3, 32), nn.ReLU(inplace=True)], 32
    for width, stride in ((64, 1), (128, 2), (256, 2)):
        body += [Block(channels, width, stride), *(Block(width, width, 1) for _ in range(4))]
        channels = width
    return Classifier(body, channels)


def vgg8() -> Classifier:
    body, channels = [], 3
    for block, width in enumerate((64, 128, 256, 512, 512)):
        body += [conv_norm(channels, width, bias=True), nn.ReLU(inplace=True)]
        body += [nn.MaxPool2d(2)] if block < 3 else []
        channels = width
    return Classifier(body, channels)
