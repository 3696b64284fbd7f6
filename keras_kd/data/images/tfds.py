"""Datasets of TensorFlow Datasets, by name or from a prepared folder."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from keras_kd.data.images.catalogue import SPLIT_NAMES, Catalogue, Listing, normalize, numbered


def find_prepared(folder: Path) -> Path | None:
    """The folder itself, or its only version."""
    found = [*folder.glob("dataset_info.json"), *folder.glob("[0-9]*.*.*/dataset_info.json")]
    if len(found) > 1:
        raise ValueError(f"`data` must be one version of a dataset. Received several in {folder}")
    return found[0].parent if found else None


def read_prepared(folder: Path) -> Catalogue:
    import tensorflow_datasets as tfds

    return _catalogue(tfds.builder_from_directory(folder))


def read_named(name: str) -> Catalogue:
    import tensorflow_datasets as tfds

    if name.split(":")[0].split("/")[0] not in tfds.list_builders(with_community_datasets=False):
        raise FileNotFoundError(
            f"`data` must be a folder, an .npz file or a tfds name. Received: {name}, which is none"
        )
    builder = tfds.builder(name)
    builder.download_and_prepare()
    return _catalogue(builder)


def _catalogue(builder: Any) -> Catalogue:
    import tensorflow_datasets as tfds

    info = builder.info
    image, label = info.supervised_keys or ("image", "label")
    features = dict(info.features.items())
    is_images = isinstance(features.get(image), tfds.features.Image)
    has_classes = isinstance(features.get(label), tfds.features.ClassLabel)
    if not (is_images and has_classes and "train" in info.splits):
        raise ValueError(
            "`data` must have a train split of images with class labels. "
            f"Received: the splits {list(info.splits)} of {list(features)}"
        )

    def column(split: str, key: str) -> Iterator[Any]:
        records = builder.as_dataset(split, decoders={image: tfds.decode.SkipDecoding()})
        for batch in records.map(lambda record: record[key]).batch(64).as_numpy_iterator():
            yield from batch

    splits = {}
    for split in sorted(SPLIT_NAMES.keys() & info.splits.keys()):
        labels = np.fromiter(column(split, label), int)
        pictures = functools.partial(column, split, image)
        stamp = (info.full_name, int(info.splits[split].num_bytes))
        splits[SPLIT_NAMES[split]] = Listing(numbered(split, len(labels)), labels, pictures, stamp)
    return Catalogue([normalize(name) for name in features[label].names], splits)
