"""Stores feature maps as small integers, between each sample's own lowest and highest value."""

import numpy as np
from keras import ops

from keras_kd.tensors import Nested, Tensor
from keras_kd.tensors.grids import align_leading

# The root mean square error that 8 bits may cause, as a share of the map's own.
TOLERANCE = 0.03


def quantize(values: np.ndarray, dtype: str) -> dict[str, np.ndarray]:
    rows = values.reshape(len(values), -1)
    low = rows.min(axis=1)
    step = (rows.max(axis=1) - low) / np.float32(np.iinfo(dtype).max)
    codes = (rows - low[:, None]) / np.where(step > 0, step, np.float32(1))[:, None]
    codes = np.rint(codes, out=codes).astype(dtype)
    return {"codes": codes.reshape(values.shape), "low": low, "step": step}


def dequantize(stored: Nested) -> Tensor:
    """Runs inside the step, so that only the small integers travel through the input pipeline."""
    if not isinstance(stored, dict):
        return stored
    rank = len(stored["codes"].shape)
    step, low = (align_leading(stored[key], rank) for key in ("step", "low"))
    return ops.cast(stored["codes"], "float32") * step + low


def narrowest_dtype(values: np.ndarray) -> str:
    """A few huge channels, as transformers have, leave 8 bits too coarse for the rest."""
    error = np.asarray(dequantize(quantize(values, "uint8"))) - values
    is_close = np.linalg.norm(error) <= TOLERANCE * np.linalg.norm(values)
    return "uint8" if is_close else "uint16"
