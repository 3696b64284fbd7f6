"""Ties a store to the teachers that wrote it."""

from collections.abc import Collection
from pathlib import Path

import keras
import numpy as np

from keras_kd.data.arrays import take_samples
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.teachers.signals import source_keys
from keras_kd.teachers.store.manifest import Manifest
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import to_numpy

PROBE_VALUES = 31


def probe(teacher: FrozenTeacher, x: Nested) -> list[float]:
    """Values of the first sample as the teacher is fed it: a function has no fingerprint."""
    inputs = keras.tree.flatten(to_numpy(teacher.feeder(take_samples(x, slice(1)))))
    values = np.concatenate([np.ravel(array).astype("float64") for array in inputs])
    picks = values[np.random.RandomState(0).randint(len(values), size=PROBE_VALUES)]
    return [*picks.tolist(), float(values.mean()), float(values.std())]


def find_stored(manifest: Manifest, teacher: FrozenTeacher, x: Nested, folder: Path) -> str:
    """The name under which a teacher is stored. `x` starts with the store's first sample."""
    advice = "Write a new store, or pass `overwrite=True` to `precompute`."
    stored = manifest.teachers
    names = [name for name in stored if stored[name].fingerprint == teacher.fingerprint]
    if not names:
        raise ValueError(
            f"The store at {folder} is stale: the weights of {teacher.name} are not those of any "
            f"teacher that wrote it. {advice}"
        )
    fed = probe(teacher, x)
    tolerance = 1e-4 * np.abs(fed).max()
    names = [name for name in names if np.allclose(stored[name].probe, fed, 0, tolerance)]
    if not names:
        raise ValueError(
            f"The store at {folder} is stale: {teacher.name} had another `preprocess` when it was "
            f"written. {advice}"
        )
    name = teacher.name if teacher.name in names else names[0]
    for key in teacher.needs:
        if not stored_keys([key], stored[name].signals).issubset(stored[name].signals):
            kind = {"map": "feature map", "flow": "FSP matrix", "output": "output"}[
                key.split(":")[0]
            ]
            raise ValueError(
                f"The store at {folder} is insufficient: it lacks the {kind} {key!r} of "
                f"{teacher.name}, which this method needs. It holds {list(stored[name].signals)}. "
                "Call `precompute` on a distiller whose `method` lists all the methods to be used."
            )
    return name


def stored_keys(needs: Collection[str], available: Collection[str]) -> set[str]:
    """What to read for each need: the signal itself, or else its sources."""
    return {stored for key in needs for stored in ([key] if key in available else source_keys(key))}
