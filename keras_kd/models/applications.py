"""Classifiers on the backbones of `keras.applications`, which take 0-255 pixels like the others."""

import inspect
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers

# Their own, up to 0.999, leaves a model at chance in inference for thousands of steps.
NORM_MOMENTUM = 0.9


def application_names() -> list[str]:
    return [name for name, _ in inspect.getmembers(keras.applications, inspect.isfunction)]


def build_application(
    name: str, classes: int, input_shape: tuple[int, int, int], pretrained: bool
) -> keras.Model:
    backbone = getattr(keras.applications, name)(
        include_top=False, weights="imagenet" if pretrained else None, input_shape=input_shape
    )
    for layer in backbone.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = NORM_MOMENTUM
    images = keras.Input(input_shape, name="images")
    pooled = layers.GlobalAveragePooling2D(name="pool")(backbone(_preprocess(name, images)))
    return keras.Model(images, layers.Dense(classes, name="logits")(pooled), name=name)


def _preprocess(name: str, images: KerasTensor) -> KerasTensor:
    """The family's `preprocess_input` as layers, which can be saved: it is an affine map."""
    family: Any = inspect.getmodule(getattr(keras.applications, name))
    black_and_primaries = np.vstack([np.zeros(3), 255 * np.eye(3)]).astype("float32")
    offset, *colours = family.preprocess_input(black_and_primaries[None, None])[0, 0]
    matrix = (np.array(colours) - offset) / 255
    if images.shape[-1] != 3:
        return layers.Rescaling(float(matrix.sum()) / 3, float(offset.mean()))(images)
    if matrix[0, 0] == 0:
        images = keras.ops.flip(images, axis=-1)
    return layers.Rescaling(matrix.sum(axis=0).tolist(), offset.tolist())(images)
