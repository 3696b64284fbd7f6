"""What a set of images holds, before any of them is decoded."""

import hashlib
import itertools
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

UNLABELLED = -1
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}

Picture = Path | bytes | np.ndarray


@dataclass(frozen=True)
class Listing:
    """Some images. `stamp` changes when they do, and is cheap to find."""

    names: Sequence[str]
    labels: np.ndarray
    pictures: Callable[[], Iterable[Picture]]
    stamp: object

    def at_most(self, count: int) -> "Listing":
        """A random choice, in the same order."""
        is_kept = np.random.default_rng(0).permutation(len(self.labels)) < count
        return Listing(
            list(itertools.compress(self.names, is_kept)),
            self.labels[is_kept],
            lambda: itertools.compress(self.pictures(), is_kept),
            (self.stamp, count),
        )


@dataclass(frozen=True)
class Catalogue:
    """The listings of `"train"`, and of any of `"validation"`, `"test"` and `"unlabelled"`.

    Attributes:
        is_named: Whether the classes have names, rather than only numbers.
        notes: What the user should know about how the data was read.
    """

    classes: list[str]
    splits: dict[str, Listing]
    is_named: bool = True
    notes: list[str] = field(default_factory=list)

    @property
    def digest(self) -> str:
        parts = [(name, x.labels.tolist(), x.stamp) for name, x in self.splits.items()]
        return hashlib.sha256(ascii((self.classes, parts)).encode()).hexdigest()[:16]

    def in_order(self, classes: Sequence[str]) -> Self:
        """With the classes of the teachers' outputs, some of which may have no images."""
        classes = [normalize(name) for name in classes]
        if repeated := [name for name, count in Counter(classes).items() if count > 1]:
            raise ValueError(f"`classes` must name each class once. Received twice: {repeated}")
        if not self.is_named:
            if len(classes) < len(self.classes):
                raise ValueError(
                    f"`classes` must name all {len(self.classes)} classes of the data. "
                    f"Received: {len(classes)} names"
                )
            return replace(self, classes=classes, is_named=True)
        positions = {name: position for position, name in enumerate(classes)}
        if missing := [name for name in self.classes if name not in positions]:
            raise ValueError(
                f"`classes` must list every class of the data, one on each line. It lacks "
                f"{missing[:20]}. Received names such as {classes[:5]}"
            )
        renumbered = np.array([*(positions[name] for name in self.classes), UNLABELLED])
        splits = {key: replace(x, labels=renumbered[x.labels]) for key, x in self.splits.items()}
        return replace(self, classes=classes, splits=splits)


def normalize(name: str) -> str:
    """macOS spells an accent in a file's name as a letter and a mark, and keyboards do not."""
    return unicodedata.normalize("NFC", name).strip()


def numbered(split: str, count: int) -> list[str]:
    return [f"{split} image {index}" for index in range(count)]
