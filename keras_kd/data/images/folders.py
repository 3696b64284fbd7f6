"""Folders with one folder for each class, with or without split folders around them."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from keras_kd.data.images.catalogue import SPLIT_NAMES, UNLABELLED, Catalogue, Listing, normalize

SUFFIXES = {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SYSTEM_NAMES = {"__macosx", "@eadir", "desktop.ini", "thumbs.db"}


def read_class_folders(root: Path) -> Catalogue:
    """The classes are in the order of `keras.utils.image_dataset_from_directory`."""
    roots = _split_folders(root)
    classes = [normalize(folder.name) for folder in _folders(roots["train"])]
    if len(classes) < 2 or len(set(classes)) < len(classes):
        raise ValueError(
            "`data` must hold a folder for each of two or more classes, or train/, validation/ "
            f"and test/ folders that do. Received: {roots['train']}, with the folders {classes}"
        )
    splits = {}
    for split, folder in roots.items():
        if strangers := [x.name for x in _folders(folder) if normalize(x.name) not in classes]:
            raise ValueError(
                f"{folder} must hold only classes of {roots['train']}. Received: {strangers}"
            )
        labels = {
            path: label
            for inner in _folders(folder)
            for label in [classes.index(normalize(inner.name))]
            for path in _files(inner)
            if _is_image(path)
        }
        if labels or split == "train":
            splits[split] = _listing(root, labels)
    used = sum(len(listing.names) for listing in splits.values())
    return Catalogue(classes, splits, notes=_left_out(root, used))


def read_unlabelled(root: Path) -> Listing:
    listing = _listing(root, {path: UNLABELLED for path in _files(root) if _is_image(path)})
    if not listing.names:
        raise ValueError(f"`unlabelled` must be a folder with images in it. Received: {root}")
    return listing


def _split_folders(root: Path) -> dict[str, Path]:
    """A class may be called "train" too, but then its images lie directly in it."""
    folders = _folders(root)
    named = {SPLIT_NAMES[x.name.lower()]: x for x in folders if x.name.lower() in SPLIT_NAMES}
    is_split = "train" in named and len(_folders(named["train"])) > 1
    return named if is_split and (len(named) > 1 or len(folders) == 1) else {"train": root}


def _listing(root: Path, labels: dict[Path, int]) -> Listing:
    names = [path.relative_to(root).as_posix() for path in labels]
    # Decoding names a link that leads nowhere, together with every other unreadable image.
    sizes = [path.stat().st_size if path.exists() else None for path in labels]
    return Listing(names, np.array([*labels.values()], int), labels.keys, (names, sizes))


def _left_out(root: Path, used: int) -> list[str]:
    kinds = Counter("" if _is_image(x) else x.suffix.lower() or x.name for x in _files(root))
    strays = kinds.pop("", 0) - used
    notes = [f"Left out {strays:,} images that lie in no class folder."] * (strays > 0)
    if kinds:
        listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(5))
        notes.append(f"Left out files that are not in a known image format: {listed}.")
    return notes


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [x for x in entries if x.name[0] != "." and x.name.lower() not in SYSTEM_NAMES]
    return sorted(kept, key=lambda entry: entry.name)


def _folders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in _entries(folder) if entry.is_dir()]


def _files(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if not entry.is_dir():
            yield Path(entry)
        # A link to a folder above it would be followed for ever.
        elif not (entry.is_symlink() and folder.resolve().is_relative_to(Path(entry).resolve())):
            yield from _files(Path(entry))
