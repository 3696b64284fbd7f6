import hashlib

import keras
import numpy as np

from keras_kd.graph.layers import all_layers


def fingerprint(model: keras.Model) -> str:
    """A digest of the weights and the pixel scaling, which names and saving do not change."""
    scalings = [layer for layer in all_layers(model) if type(layer) is keras.layers.Rescaling]
    arrays = [np.asarray(n, "float32") for layer in scalings for n in (layer.scale, layer.offset)]
    digest = hashlib.sha256()
    for value in (*arrays, *model.weights):
        array = np.asarray(value)
        digest.update(repr(array.shape).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
