"""The CIFAR networks that the distillation papers use."""

from keras_kd.models.resnet import resnet8, resnet32x4
from keras_kd.models.vgg import vgg8

__all__ = ["resnet8", "resnet32x4", "vgg8"]
