"""Looks inside single layers, and makes private variants of them."""

import math
from collections.abc import Iterable

import keras

from keras_kd.tensors import Tensor


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """The layer and everything nested in it."""
    # Private, because only models list their layers in public.
    return list(layer._flatten_layers())


def custom_classes(layer: keras.Layer) -> dict[str, type]:
    """What Keras must be told of to rebuild the layer from its config."""
    # Keras's own layers would shadow its operations of the same name, such as `Add`.
    kinds = map(type, all_layers(layer))
    return {kind.__name__: kind for kind in kinds if not kind.__module__.startswith("keras.")}


def saved_size(variables: Iterable[keras.Variable]) -> int:
    """A generous estimate of the bytes that they take in a file, with what describes each."""
    return sum(4 * math.prod(variable.shape) + 2**14 for variable in variables)


def without_activation(layer: keras.Layer) -> keras.Layer:
    """A twin that shares the layer's variables and stops before its activation."""
    # `copy.copy` would save and reload the layer, and so duplicate its variables.
    twin = object.__new__(type(layer))
    vars(twin).update(vars(layer), activation=keras.activations.linear)
    return twin


def private_copy(layer: keras.Layer) -> keras.Layer:
    """A copy with variables of its own."""
    with keras.saving.custom_object_scope(custom_classes(layer)):
        copy = type(layer).from_config(layer.get_config())
    if build_config := layer.get_build_config():
        copy.build_from_config(build_config)
    copy.set_weights(layer.get_weights())
    return copy


class MaskReader(keras.Layer):
    """Returns the mask that Keras carries beside a tensor, which only a layer may ask for."""

    def __init__(self) -> None:
        super().__init__(name="mask_reader", autocast=False)
        self.supports_masking = True
        self.built = True

    def call(self, x: Tensor, mask: Tensor | None = None) -> list[Tensor]:
        return [] if mask is None else [mask]

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> None:
        return None
