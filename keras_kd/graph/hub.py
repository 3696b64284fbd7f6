"""The preprocessing that a keras-hub task applies in `fit` and `predict`, but not when called."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_kd.graph.inputs import resize_images
from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.resize import INTERPOLATIONS


def own_preprocessor(model: keras.Layer) -> Any:
    """A keras-hub task's preprocessor, or `None`. keras-hub need not be installed."""
    is_task = any(cls.__module__.startswith("keras_hub.") for cls in type(model).__mro__)
    return getattr(model, "preprocessor", None) if is_task else None


def image_converter(model: keras.Layer) -> Any:
    return getattr(own_preprocessor(model), "image_converter", None)


def is_image_task(model: keras.Layer) -> bool:
    return hasattr(own_preprocessor(model), "image_converter")


def scales_pixels(converter: Any) -> bool:
    if converter is None:
        return False
    scale, offset = _scale_and_offset(converter)
    return bool(np.any(scale != 1) or np.any(offset != 0))


def resize_like(converter: Any, images: Tensor) -> Tensor:
    if converter is None or converter.image_size is None:
        return images
    if converter.pad_to_aspect_ratio or converter.interpolation not in INTERPOLATIONS:
        return converter.resizing(images)
    return resize_images(
        images,
        converter.image_size,
        converter.interpolation,
        converter.antialias,
        converter.crop_to_aspect_ratio,
    )


def apply_own_preprocessing(model: keras.Layer, x: Nested) -> Nested:
    """Preprocesses as a keras-hub task would. For any other model it returns `x`."""
    if (converter := image_converter(model)) is not None:
        scale, offset = _scale_and_offset(converter)
        return ops.cast(resize_like(converter, x), "float32") * scale + offset
    preprocessor = own_preprocessor(model)
    # A dict holds text that is already tokenised.
    return x if preprocessor is None or isinstance(x, dict) else preprocessor(x)


def _scale_and_offset(converter: Any) -> tuple[np.ndarray, np.ndarray]:
    scale = 1 if converter.scale is None else converter.scale
    offset = 0 if converter.offset is None else converter.offset
    return np.asarray(scale, "float32"), np.asarray(offset, "float32")
