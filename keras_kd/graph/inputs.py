"""Fits a batch to the inputs that a model declares."""

import functools
from collections.abc import Sequence

import keras
from keras import KerasTensor, ops

from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.resize import interpolation_matrix, is_static, positions, resize, smaller


def input_names(declared: Nested) -> list[str]:
    """The names by which a dict of data feeds the inputs, in flattened order."""
    if isinstance(declared, dict):
        return [str(path[0]) for path, _ in keras.tree.flatten_with_path(declared)]
    return [tensor.name for tensor in keras.tree.flatten(declared)]


def match_inputs(declared: Nested, x: Nested, owner: str) -> list[Tensor]:
    """One tensor for each input, in its dtype and rank. A dict may hold other entries too."""
    names, specs = input_names(declared), keras.tree.flatten(declared)
    by_name = isinstance(x, dict) and set(names) <= set(x)
    values = keras.tree.flatten([x[name] for name in dict.fromkeys(names)] if by_name else x)
    if len(values) != len(specs) or (isinstance(x, dict) and not by_name and len(specs) > 1):
        received = list(x) if isinstance(x, dict) else f"{len(values)} arrays"
        raise ValueError(f"`x` must hold the inputs of {owner}: {names}. Received: {received}")
    return [_match(spec, value, owner) for spec, value in zip(specs, values, strict=True)]


def pixels_to_float(x: Nested) -> Nested:
    """Converts 8-bit data, on which arithmetic would wrap around."""
    return keras.tree.map_structure(
        lambda leaf: ops.cast(leaf, "float32") if _dtype(leaf) == "uint8" else leaf, x
    )


def resize_images(
    images: Tensor,
    size: Sequence[int],
    interpolation: str = "bilinear",
    antialias: bool = True,
    crop_to_aspect_ratio: bool = False,
) -> Tensor:
    """Like `keras.layers.Resizing`, in a form that XLA compiles on every device."""
    height, width = positions(images)
    if is_static(height, width) and (height, width) == tuple(size):
        return images
    if crop_to_aspect_ratio:
        rows = smaller(height, width * size[0] // size[1])
        columns = smaller(width, height * size[1] // size[0])
        top, left = (height - rows) // 2, (width - columns) // 2
        images = images[:, top : top + rows, left : left + columns]
    matrix = functools.partial(
        interpolation_matrix, interpolation=interpolation, antialias=antialias
    )
    return resize(ops.cast(images, "float32"), size, matrix)


def _dtype(tensor: Tensor) -> str:
    return keras.backend.standardize_dtype(tensor.dtype)


def _match(spec: KerasTensor, value: Tensor, owner: str) -> Tensor:
    value = ops.convert_to_tensor(value)
    if _dtype(value) != spec.dtype:
        value = ops.cast(value, spec.dtype)
    if len(value.shape) == len(spec.shape) - 1 and spec.shape[-1] == 1:
        return ops.expand_dims(value, -1)
    if len(value.shape) == len(spec.shape) + 1 and value.shape[-1] == 1:
        return ops.squeeze(value, -1)
    if len(value.shape) != len(spec.shape):
        raise ValueError(
            f"`x` must be batches of shape {spec.shape}, which {owner} takes. "
            f"Received: shape {tuple(value.shape)}. A `tf.data.Dataset` needs `.batch(...)`."
        )
    return value


def require_shape(declared: Sequence[int | None], value: Tensor, owner: str) -> None:
    sizes = zip(declared[1:], value.shape[1:], strict=True)
    if any(None not in (wanted, given) and wanted != given for wanted, given in sizes):
        raise ValueError(
            f"`x` must have the shape that {owner} takes, {tuple(declared)}. "
            f"Received: shape {tuple(value.shape)}"
        )
