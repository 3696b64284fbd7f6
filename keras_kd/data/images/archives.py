"""Images in arrays: an `.npz` file, or a dict with the same keys."""

import hashlib
import itertools
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

import numpy as np

from keras_kd.data.images.catalogue import (
    SPLIT_NAMES,
    UNLABELLED,
    Catalogue,
    Listing,
    normalize,
    numbered,
)

KEYS = {
    **{(f"x_{name}", f"y_{name}"): split for name, split in SPLIT_NAMES.items()},
    **{(f"{name}_images", f"{name}_labels"): split for name, split in SPLIT_NAMES.items()},
    ("x", "y"): "train",
    ("images", "labels"): "train",
}
MOST_CLASSES = 1_000_000
# An array's shape, a way to go through its rows, and its stamp.
Rows = tuple[tuple[int, ...], Callable[[], Iterable[np.ndarray]], object]


def read_arrays(arrays: Mapping[str, np.ndarray]) -> Catalogue:
    def rows(key: str) -> Rows:
        array = np.ascontiguousarray(arrays[key])
        return array.shape, lambda: array, hashlib.sha256(array.data).hexdigest()

    return _catalogue(arrays, rows)


def read_npz(path: Path) -> Catalogue:
    def rows(key: str) -> Rows:
        with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as file:
            shape = _read_header(file)[0]
            return shape, lambda: _stream(path, key), archive.getinfo(f"{key}.npy").CRC

    if not zipfile.is_zipfile(path):
        raise ValueError(f"`data` must be a folder, a tfds name or a whole .npz. Received: {path}")
    with np.load(path) as arrays:
        return _catalogue(arrays, rows)


def _catalogue(arrays: Mapping[str, np.ndarray], rows: Callable[[str], Rows]) -> Catalogue:
    keys = {key.lower(): key for key in arrays}
    splits = {
        split: _listing(split, keys[x], rows(keys[x]), _labels(keys[y], arrays[keys[y]]))
        for (x, y), split in KEYS.items()
        if x in keys and y in keys
    }
    if "train" not in splits:
        raise ValueError(
            "`data` must hold x_train and y_train, and may hold x_val, y_val, x_test, y_test and "
            f"class_names. Received: {list(arrays)}"
        )
    count = 1 + max(int(listing.labels.max()) for listing in splits.values())
    used = {"class_names", *(key for pair in KEYS if set(pair) <= set(keys) for key in pair)}
    unused = [keys[key] for key in keys if key not in used]
    notes = [f"Left out arrays of unknown use: {unused}."] * bool(unused)
    catalogue = Catalogue([str(label) for label in range(count)], splits, False, notes)
    if "class_names" not in keys:
        return catalogue
    names = np.asarray(arrays[keys["class_names"]]).astype(str)
    return catalogue.in_order([normalize(name) for name in names.tolist()])


def _labels(key: str, labels: np.ndarray) -> np.ndarray:
    labels = np.asarray(labels)
    if (
        labels.ndim == 2
        and labels.shape[1] > 1
        and np.all(labels.sum(axis=1) == labels.max(axis=1))
    ):
        labels = np.where(labels.any(axis=1), labels.argmax(axis=1), UNLABELLED)
    is_column = labels.ndim > 0 and 0 < labels.size == len(labels) and labels.dtype.kind in "biuf"
    if not (is_column and np.all((labels % 1 == 0) & (labels >= -1) & (labels < MOST_CLASSES))):
        raise ValueError(
            f"{key} of `data` must hold one class for each image: a number from 0, or -1 for none, "
            f"or a one-hot row. Received: shape {labels.shape}, starting {labels.ravel()[:5]}"
        )
    return labels.reshape(-1).astype(int)


def _listing(split: str, key: str, rows: Rows, labels: np.ndarray) -> Listing:
    shape, pictures, stamp = rows
    is_images = len(shape) == 3 or (len(shape) == 4 and shape[-1] in (1, 3, 4))
    if not is_images or shape[0] != len(labels):
        raise ValueError(
            f"{key} of `data` must have shape ({len(labels)}, height, width, channels), to match "
            f"its labels. Received: shape {shape}"
        )
    first = np.array(list(itertools.islice(pictures(), 64)))
    if first.dtype.kind == "f" and first.any() and first.max() <= 1:
        raise ValueError(
            f"{key} of `data` must hold pixels from 0 to 255. Received values up to {first.max()}. "
            "Multiply them by 255, and give `preprocess` for teachers that expect 0..1."
        )
    return Listing(numbered(split, len(labels)), labels, pictures, stamp)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    formats = np.lib.format
    return (formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0)(
        file
    )


def _stream(path: Path, key: str) -> Iterator[np.ndarray]:
    """`numpy.load` cannot map an `.npz`, and would read the whole array into memory."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as file:
            shape, is_fortran, dtype = _read_header(file)
            if is_fortran:
                file.seek(0)
                yield from np.lib.format.read_array(file)
                return
            size = dtype.itemsize * math.prod(shape[1:])
            for _ in range(shape[0]):
                yield np.frombuffer(file.read(size), dtype).reshape(shape[1:])
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
