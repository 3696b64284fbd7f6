"""Treats a structure of arrays as a table of samples."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import keras
import numpy as np

from keras_kd.tensors import Nested


def count_samples(arrays: Nested) -> int:
    return next(len(array) for array in keras.tree.flatten(arrays) if array is not None)


def count_bytes(arrays: Nested) -> int:
    return sum(array.nbytes for array in keras.tree.flatten(arrays) if array is not None)


def digest(arrays: Nested) -> str:
    hashed = hashlib.sha256()
    for array in keras.tree.flatten(arrays):
        if array is not None:
            # An array of strings holds their addresses, which differ between processes.
            is_text = array.dtype == object
            hashed.update(
                repr(array.tolist()).encode() if is_text else np.ascontiguousarray(array).data
            )
    return hashed.hexdigest()[:16]


def take_samples(arrays: Nested, rows: slice | np.ndarray) -> Nested:
    return keras.tree.map_structure(lambda x: None if x is None else x[rows], arrays)


def shapes_of_a_sample(arrays: Nested) -> list[tuple[int, ...]]:
    return [array.shape[1:] for array in keras.tree.flatten(arrays) if array is not None]


def concatenate(batches: Sequence[Nested]) -> Nested:
    return keras.tree.map_structure(
        lambda *parts: None if parts[0] is None else np.concatenate(parts), *batches
    )


def split(arrays: Nested, size: int) -> Iterator[Nested]:
    for start in range(0, count_samples(arrays), size):
        yield take_samples(arrays, slice(start, start + size))


def rebatch(batches: Iterable[Nested], size: int) -> Iterator[Nested]:
    """Batches of `size` samples, and a smaller last one."""
    pending: list[Nested] = []
    count = 0
    for batch in batches:
        pending.append(batch)
        count += count_samples(batch)
        if count >= size:
            pieces = list(split(concatenate(pending), size))
            count %= size
            pending = [pieces.pop()] if count else []
            yield from pieces
    if pending:
        yield concatenate(pending)
