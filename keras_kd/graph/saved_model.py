"""Presents a TensorFlow SavedModel as a Keras model with declared inputs."""

import os
from typing import Any

import keras

from keras_kd.graph.graph import like
from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.backend import on_tensorflow


def open_saved_model(source: str | os.PathLike[str] | keras.layers.TFSMLayer) -> keras.Model:
    """Wraps a `TFSMLayer`, or the `serving_default` signature of a SavedModel folder."""
    if not isinstance(source, keras.layers.TFSMLayer):
        if not on_tensorflow():
            raise ValueError(f"A SavedModel needs the TensorFlow backend. Received: {source!r}")
        source = keras.layers.TFSMLayer(os.fspath(source), call_endpoint="serving_default")
    endpoint = _Endpoint(source)
    inputs = [
        keras.Input(batch_shape=(None, *spec.shape[1:]), dtype=spec.dtype.name, name=spec.name)
        for spec in keras.tree.flatten(endpoint.function().structured_input_signature)
    ]
    return keras.Model(inputs[0] if len(inputs) == 1 else inputs, endpoint(inputs))


class _Endpoint(keras.Layer):
    def __init__(self, loaded: keras.layers.TFSMLayer) -> None:
        super().__init__(name="saved_model", autocast=False, dtype="float32")
        self.loaded = loaded
        self.built = True

    def function(self) -> Any:
        endpoint = self.loaded.call_endpoint_fn
        return getattr(endpoint, "concrete_functions", [endpoint])[0]

    def call(self, inputs: list[Tensor]) -> Nested:
        function = self.function()
        args, kwargs = keras.tree.pack_sequence_as(function.structured_input_signature, inputs)
        return function(*args, **kwargs)

    def compute_output_spec(self, inputs: list[keras.KerasTensor]) -> Nested:
        return keras.tree.map_structure(like, self.function().structured_outputs)
