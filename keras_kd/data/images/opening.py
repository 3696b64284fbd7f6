"""Finds out what kind of data the user named."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_kd.data.images import archives, folders, tfds
from keras_kd.data.images.catalogue import Catalogue
from keras_kd.files import Location


def open_catalogue(
    data: Location | Mapping[str, np.ndarray],
    classes: Location | Sequence[str] | None = None,
    unlabelled: Location | None = None,
) -> Catalogue:
    if isinstance(data, Mapping):
        catalogue = archives.read_arrays(data)
    elif (path := Path(data)).is_file():
        catalogue = archives.read_npz(path)
    elif not path.is_dir():
        catalogue = tfds.read_named(os.fspath(data))
    elif prepared := tfds.find_prepared(path):
        catalogue = tfds.read_prepared(prepared)
    else:
        catalogue = folders.read_class_folders(path)
    if isinstance(classes, (str, os.PathLike)):
        classes = read_classes(Path(classes))
    if classes is not None:
        catalogue = catalogue.in_order(list(classes))
    if unlabelled is not None:
        extra = {"unlabelled": folders.read_unlabelled(Path(unlabelled))}
        catalogue = replace(catalogue, splits=catalogue.splits | extra)
    return catalogue


def read_classes(path: Path) -> list[str]:
    try:
        return [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError as error:
        raise ValueError(f"`classes` must be saved as UTF-8 text. Received: {path}") from error
