"""The CIFAR networks of the distillation papers. Each builds an untrained model when called.

>>> resnet8(classes=10, input_shape=(28, 28, 1), width=0.5).output_shape
(None, 10)
>>> get("vgg8") is vgg8
True
"""

from keras_kd.arguments import unknown_name
from keras_kd.models.blocks import Architecture
from keras_kd.models.mobilenet import mobilenet_v2_body
from keras_kd.models.resnet import plain_resnet, wide_resnet
from keras_kd.models.shufflenet import shufflenet_v2_body
from keras_kd.models.vgg import vgg_of_depth

resnet8 = plain_resnet(8)
resnet20 = plain_resnet(20)
resnet32 = plain_resnet(32)
resnet56 = plain_resnet(56)
resnet110 = plain_resnet(110)
resnet8x4 = plain_resnet(8, is_x4=True)
resnet20x4 = plain_resnet(20, is_x4=True)
resnet32x4 = plain_resnet(32, is_x4=True)
wrn_16_2 = wide_resnet(16, 2)
wrn_40_1 = wide_resnet(40, 1)
wrn_40_2 = wide_resnet(40, 2)
vgg8 = vgg_of_depth(8)
vgg13 = vgg_of_depth(13)
mobilenet_v2 = Architecture("mobilenet_v2", mobilenet_v2_body)
shufflenet_v2 = Architecture("shufflenet_v2", shufflenet_v2_body)

BY_NAME = {x.name: x for x in list(globals().values()) if isinstance(x, Architecture)}


def get(name: str) -> Architecture:
    if name not in BY_NAME:
        raise unknown_name("name", name, BY_NAME)
    return BY_NAME[name]
