"""keras-cv's RandAugment, which draws its operations for each image. Keras's does so per batch."""

import importlib.util
from collections.abc import Callable

import numpy as np

from keras_kd.arguments import require_positive
from keras_kd.tensors.backend import on_tensorflow, preserved_random_state


def make_rand_augment(
    magnitude: float, shape: tuple[int, ...], seed: int
) -> Callable[[np.ndarray], np.ndarray]:
    if require_positive("rand_augment", magnitude) > 1:
        raise ValueError(f"`rand_augment` must be at most 1. Received: {magnitude}")
    if shape[-1] != 3:
        raise ValueError(f"RandAugment needs RGB images. Received: shape {shape}")
    if not (on_tensorflow() and importlib.util.find_spec("keras_cv")):
        raise ValueError("RandAugment needs the TensorFlow backend and the `cv` extra of keras-kd.")
    import keras_cv
    import tensorflow as tf

    with preserved_random_state():
        layer = keras_cv.layers.RandAugment((0, 255), magnitude=magnitude, seed=seed)
    distort = tf.function(layer, input_signature=[tf.TensorSpec((None, *shape))])
    return lambda x: np.rint(distort(x.astype("float32"))).clip(0, 255).astype(x.dtype)
