"""The conventions for pixels that models are trained with."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from keras_kd.arguments import unknown_name

IMAGENET_MEAN = [123.675, 116.28, 103.53]
IMAGENET_DEVIATION = [58.395, 57.12, 57.375]
CAFFE_MEAN = [103.939, 116.779, 123.68]
BGR = ",bgr"


class Scaling(NamedTuple):
    """`(pixels from 0 to 255 - mean) / deviation`. `key` is what users type."""

    key: str
    name: str
    mean: float | list[float]
    deviation: float | list[float]


BYTES, UNIT, SYMMETRIC, IMAGENET, CAFFE = SCALINGS = (
    Scaling("0..255", "0-255", 0.0, 1.0),
    Scaling("0..1", "0-1", 0.0, 255.0),
    Scaling("-1..1", "-1 to 1", 127.5, 127.5),
    Scaling("imagenet", "ImageNet mean and deviation", IMAGENET_MEAN, IMAGENET_DEVIATION),
    Scaling("caffe", "ImageNet mean alone", CAFFE_MEAN, 1.0),
)
BY_KEY = {scaling.key + order: scaling for order in ("", BGR) for scaling in SCALINGS}


def parse(key: str) -> Callable[[Any], Any]:
    """The function from RGB pixels of 0 to 255 to a convention, such as `"caffe,bgr"`."""
    if key not in BY_KEY:
        raise unknown_name("preprocess", key, BY_KEY)
    mean, deviation = (np.asarray(x, "float32") for x in BY_KEY[key][2:])
    return lambda x: ((x[..., ::-1] if key.endswith(BGR) else x) - mean) / deviation
