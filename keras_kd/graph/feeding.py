"""Takes a batch of data all the way to what one model's `call` expects."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np
from keras import ops

from keras_kd.graph import hub
from keras_kd.graph.inputs import match_inputs, pixels_to_float, require_shape, resize_images
from keras_kd.graph.tracing import declared_inputs, is_readable
from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.backend import to_tensors

Shape = tuple[int | None, ...]


@dataclass(frozen=True)
class Feeder:
    """Preprocesses, casts and resizes a batch for a model.

    Attributes:
        owner: What error messages call the model.
        preprocess: Replaces a keras-hub task's own scaling, where it has one.
        is_cropped: Whether the model's own crop was applied already, so that sizes are final.
    """

    model: keras.Layer
    owner: str
    preprocess: Callable[[Nested], Nested] | None = None
    is_cropped: bool = False

    def __call__(self, x: Nested) -> Nested:
        x = pixels_to_float(to_tensors(x))
        if self.preprocess is None:
            x = hub.apply_own_preprocessing(self.model, x)
        else:
            x = hub.resize_like(hub.image_converter(self.model), self.preprocess(x))
        if self.is_cropped:
            return x
        if not is_readable(self.model):
            shape = self.image_shape
            is_image = shape is not None and ops.is_tensor(x) and len(x.shape) == 4
            return self._fit(shape, x) if shape and is_image else x
        declared = declared_inputs(self.model)
        pairs = zip(
            keras.tree.flatten(declared), match_inputs(declared, x, self.owner), strict=True
        )
        return keras.tree.pack_sequence_as(declared, [self._fit(s.shape, v) for s, v in pairs])

    @property
    def image_shape(self) -> Shape | None:
        """The shape of the model's input, if that is one batch of images."""
        shape = self._only_input_shape
        return shape if shape is not None and len(shape) == 4 else None

    @property
    def has_fixed_size(self) -> bool:
        if not is_readable(self.model):
            return self.image_shape is not None and None not in self.image_shape[1:]
        return all(None not in tensor.shape[1:] for tensor in self.model.inputs)

    def blank_sample(self) -> Nested:
        """A batch of zeros for a model with a graph and a fixed input size, else `None`."""
        if not (is_readable(self.model) and self.has_fixed_size):
            return None
        if any(tensor.dtype == "string" for tensor in self.model.inputs):
            return None
        return keras.tree.map_structure(
            lambda tensor: np.zeros((2, *tensor.shape[1:]), tensor.dtype),
            declared_inputs(self.model),
        )

    @property
    def _only_input_shape(self) -> Shape | None:
        if is_readable(self.model):
            return tuple(self.model.inputs[0].shape) if len(self.model.inputs) == 1 else None
        shape = (self.model.get_build_config() or {}).get("input_shape")
        if isinstance(shape, (list, tuple)) and not any(map(keras.tree.is_nested, shape)):
            return tuple(shape)
        return None

    def _fit(self, shape: Shape, value: Tensor) -> Tensor:
        if len(shape) == 4 and shape[1] and shape[2] and shape[3] == value.shape[3]:
            resized = resize_images(value, (shape[1], shape[2]))
            value = value if resized is value else ops.cast(resized, value.dtype)
        require_shape(shape, value, self.owner)
        return value
