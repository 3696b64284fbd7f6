"""Splits a catalogue, and decodes it once into a file from which it streams."""

import itertools
import math
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from keras_kd.data.images.catalogue import UNLABELLED, Catalogue
from keras_kd.data.images.decoding import Shape, try_decoding
from keras_kd.files import require_room, staged
from keras_kd.messages import Reporter

VALIDATION_SHARE = 0.1
CHUNK = 64
# In the order of the file, so that the labelled images and the unlabelled ones are one slice.
LABELLED, EXTRA, VALIDATION, TEST, UNUSED = range(5)
ROLES = {"train": LABELLED, "unlabelled": EXTRA, "validation": VALIDATION, "test": TEST}


@dataclass(frozen=True)
class Images:
    pixels: np.ndarray
    labels: np.ndarray
    names: list[str]

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class ImageSet:
    """`training` is `labelled` followed by the unlabelled images. `test` may be empty."""

    classes: list[str]
    labelled: Images
    training: Images
    validation: Images
    test: Images

    @property
    def scored(self) -> Images:
        return self.test or self.validation


def load_images(
    catalogue: Catalogue, shape: Shape, seed: int, cache: Path, reporter: Reporter
) -> ImageSet:
    """Keeps the pixels in the folder `cache`, where a later call finds them."""
    listings = catalogue.splits.values()
    labels = np.concatenate([listing.labels for listing in listings])
    names = [name for listing in listings for name in listing.names]
    roles = _assign_roles(catalogue, labels, seed)
    order = np.argsort(roles, kind="stable")

    path = cache / f"images_{catalogue.digest}_{seed}_{'x'.join(map(str, shape))}.npy"
    if not _is_whole(path):
        for outdated in cache.glob("images_*.npy"):
            outdated.unlink()
        require_room(path, len(labels) * math.prod(shape))
        reporter.say(f"Reading {len(labels):,} images at {shape[0]}x{shape[1]}.")
        reporter.follow(_write(catalogue, names, np.argsort(order), shape, path), len(labels))
    pixels = np.load(path, mmap_mode="r")

    def images(first: int, last: int) -> Images:
        part = slice(np.sum(roles < first), np.sum(roles <= last))
        return Images(pixels[part], labels[order[part]], [names[row] for row in order[part]])

    spans = ((LABELLED, LABELLED), (LABELLED, EXTRA), (VALIDATION, VALIDATION), (TEST, TEST))
    return ImageSet(catalogue.classes, *itertools.starmap(images, spans))


def _assign_roles(catalogue: Catalogue, labels: np.ndarray, seed: int) -> np.ndarray:
    roles = np.concatenate([np.full(len(x.labels), ROLES[k]) for k, x in catalogue.splits.items()])
    is_blank = labels == UNLABELLED
    roles[is_blank] = np.where(roles[is_blank] <= EXTRA, EXTRA, UNUSED)
    if VALIDATION not in roles:
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(roles == LABELLED))
        rows = rows[np.argsort(labels[rows], kind="stable")]
        for alike in np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1):
            held = max(round(VALIDATION_SHARE * len(alike)), len(alike) > 1)
            roles[alike[:held]] = VALIDATION
    if VALIDATION not in roles or len(set(labels[roles == LABELLED])) < 2:
        raise ValueError(
            "`data` must have training images of two or more classes, and some to validate on. "
            f"Received: {np.sum(~is_blank)} labelled images. {' '.join(catalogue.notes)}"
        )
    return roles


def _is_whole(path: Path) -> bool:
    try:
        np.load(path, mmap_mode="r")
    except (FileNotFoundError, ValueError, EOFError):
        return False
    return True


def _write(
    catalogue: Catalogue, names: list[str], places: np.ndarray, shape: Shape, path: Path
) -> Iterator[int]:
    """Yields 1 for each image, and raises at the end with all those that cannot be read."""
    pictures = (picture for listing in catalogue.splits.values() for picture in listing.pictures())
    chunks = itertools.batched(pictures, CHUNK)
    # Pillow warns of sizes that are below our own limit.
    quietly = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    faults = []
    with staged(path) as draft, ThreadPoolExecutor(os.cpu_count()) as pool, quietly:
        start = np.lib.format.open_memmap(draft, "w+", "uint8", (len(names), *shape)).offset
        results = (x for chunk in chunks for x in pool.map(try_decoding, chunk, [shape] * CHUNK))
        # On a full disk, a write raises an error where a mapped one would kill the process.
        with draft.open("r+b") as file:
            for name, place, result in zip(names, places, results, strict=True):
                if isinstance(result, str):
                    faults.append(f"\n  {name}: {result}")
                else:
                    file.seek(start + place * result.nbytes)
                    file.write(result.tobytes())
                yield 1
        if faults:
            raise ValueError(f"Mend or remove these {len(faults)} images:{''.join(faults)}")
