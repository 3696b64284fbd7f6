"""Converts between the arrangements that features come in: maps, tokens and vectors."""

import math

from keras import ops

from keras_kd.tensors import Tensor
from keras_kd.tensors.resize import Size, positions, resize

# A class token, and up to four register tokens, may stand ahead of the patches.
MAX_LEADING_TOKENS = 5


def patch_grid(shape: tuple[int | None, ...]) -> tuple[int, int] | None:
    """For an image model's (batch, tokens, channels): the leading tokens and the grid's side."""
    if len(shape) != 3 or shape[1] is None:
        return None
    side = math.isqrt(shape[1])
    leading = shape[1] - side**2
    return (leading, side) if leading <= MAX_LEADING_TOKENS else None


def tokens_to_map(x: Tensor) -> Tensor:
    """Lays patch tokens out as a map. Any other tensor is returned as it is."""
    if (grid := patch_grid(tuple(x.shape))) is None:
        return x
    leading, side = grid
    return ops.reshape(x[:, leading:], (-1, side, side, x.shape[-1]))


def map_to_tokens(x: Tensor, leading: int) -> Tensor:
    """Flattens a map. The leading tokens describe the whole image, so they get its mean."""
    tokens = flatten_positions(x)
    return ops.concatenate([ops.mean(tokens, axis=1, keepdims=True)] * leading + [tokens], axis=1)


def flatten_positions(x: Tensor) -> Tensor:
    return ops.reshape(x, (-1, math.prod(positions(x)), x.shape[-1]))


def with_rank_of(x: Tensor, sizes: tuple[Size, ...]) -> Tensor:
    """Pools `x` to one position where its axes cannot correspond to those of `sizes`."""
    if len(positions(x)) == len(sizes):
        return x
    pooled = ops.mean(flatten_positions(x), axis=1)
    return ops.reshape(pooled, (-1, *[1] * len(sizes), x.shape[-1]))


def align_leading(x: Tensor, rank: int) -> Tensor:
    """Adds or drops trailing axes of size 1, so that `x` broadcasts from its batch axis on."""
    while len(x.shape) > rank:
        x = ops.squeeze(x, -1)
    return x[(..., *[None] * (rank - len(x.shape)))] if len(x.shape) < rank else x


def to_grid(values: Tensor, sizes: tuple[Size, ...]) -> Tensor:
    """Brings one value per position to other positions, or to one value that broadcasts."""
    values = with_rank_of(ops.expand_dims(values, -1), sizes)
    is_single = all(isinstance(size, int) and size == 1 for size in positions(values))
    return ops.squeeze(values if is_single else resize(values, sizes), -1)
