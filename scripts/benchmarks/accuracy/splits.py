"""Which images serve which purpose. No model trains on the last 5,000 training images."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import cifar

TEACHER_IMAGES = 45_000
STUDENT_IMAGES = 10_000
HALF = cifar.CLASSES // 2


class Splits(NamedTuple):
    teacher: cifar.Split
    student: cifar.Split
    validation: cifar.Split
    test: cifar.Split


@functools.cache
def load_splits(path: Path | None) -> Splits:
    (x, y), test = cifar.load_data(path)
    parts = (slice(TEACHER_IMAGES), slice(STUDENT_IMAGES), slice(TEACHER_IMAGES, None))
    return Splits(*((x[part], y[part]) for part in parts), test)


def half_of_the_classes(split: cifar.Split, half: int, each: int | None = None) -> cifar.Split:
    """The first images, at most `each` a class, of the first or the second 50 classes."""
    x, y = split
    rows = np.concatenate([np.flatnonzero(y == half * HALF + c)[:each] for c in range(HALF)])
    return x[rows], y[rows] - half * HALF
