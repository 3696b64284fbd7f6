"""A shard is a `.npy` file of records, one for each sample, with a field for each array."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import keras
import numpy as np

from keras_kd.files import staged
from keras_kd.tensors import Nested

# NumPy's default is too short for the fields of many teachers.
MAX_HEADER_SIZE = 2**20


def shard_path(folder: Path, view: int, index: int) -> Path:
    return folder / f"view_{view:03d}" / f"shard_{index:05d}.npy"


def find_shards(store: Path) -> list[Path]:
    return [*store.glob("view_*/*.npy"), *store.glob("part_*/view_*/*.npy")]


def to_fields(record: Nested) -> dict[str, np.ndarray]:
    entries = keras.tree.flatten_with_path(record)
    return {"/".join(map(str, path)): array for path, array in entries if array is not None}


def field_names(record: Nested) -> Nested:
    """The record's nesting, with the name of each array's field in its place."""
    names = iter(to_fields(record))
    leaves = [None if leaf is None else next(names) for leaf in keras.tree.flatten(record)]
    return keras.tree.pack_sequence_as(record, leaves)


def with_compact_inputs(record: dict[str, Nested]) -> dict[str, Nested]:
    """Pixels that arrive as floats are kept as bytes, where that loses nothing."""
    return record | {"x": keras.tree.map_structure(_compact, record["x"])}


def _compact(array: np.ndarray) -> np.ndarray:
    if array.dtype.itemsize > 1 and array.min() >= 0 and array.max() <= 255:
        small = array.astype("uint8")
        if np.array_equal(small, array):
            return small
    return array


def write_shard(path: Path, fields: Mapping[str, np.ndarray]) -> None:
    dtype = [(name, array.dtype, array.shape[1:]) for name, array in fields.items()]
    records = np.empty(len(next(iter(fields.values()))), dtype)
    for name, array in fields.items():
        records[name] = array
    with staged(path) as draft:
        np.save(draft, records, allow_pickle=False)


class ShardReader:
    """Reads single records. A lasting memory map would hold a file open for every shard."""

    def __init__(self, path: Path) -> None:
        self.path = path
        records = np.load(path, mmap_mode="r", max_header_size=MAX_HEADER_SIZE)
        self.dtype, self.offset = records.dtype, records.offset

    def read(self, rows: Sequence[int]) -> np.ndarray:
        size = self.dtype.itemsize
        buffer = np.empty((len(rows), size), "uint8")
        with self.path.open("rb", buffering=0) as file:
            for target, row in zip(buffer, rows, strict=True):
                file.seek(self.offset + int(row) * size)
                if file.readinto(target.data) != size:
                    raise ValueError(f"{self.path} was truncated while it was being read.")
        return buffer.view(self.dtype)[:, 0]
