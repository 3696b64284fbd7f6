"""Looks into any data that `fit` takes, without using it up."""

import itertools
import math
import operator
import sys
import types
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_kd.data import arrays
from keras_kd.data.records import split_record
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import to_numpy

DEFAULT_BATCH_SIZE = 32
SAMPLE_COUNT = 128
SAMPLE_BYTES = 2**27


class Batch(NamedTuple):
    x: Nested
    y: Nested = None
    sample_weight: Nested = None

    @classmethod
    def of(cls, data: Nested) -> "Batch":
        return cls(*keras.utils.unpack_x_y_sample_weight(data))

    def identifying(self) -> Nested:
        """What shows the samples' order. Two workers may well augment one image differently."""
        # -1 and rows of zeros mean unlabelled, and are the same in any order.
        is_telling = any(
            y is not None and not np.isin(y, (-1, 0)).all() for y in keras.tree.flatten(self.y)
        )
        return self.y if is_telling else self.x

    def packed(self) -> tuple[Nested, ...]:
        """The tuple that Keras takes, which leaves out what is missing at its end."""
        if self.sample_weight is not None:
            return tuple(self)
        return (self.x,) if self.y is None else (self.x, self.y)


class Source:
    """Arrays, a `tf.data.Dataset`, a `PyDataset`, a generator or another iterable of batches.

    Args:
        names: The models' input and output names, by which dicts of a dataset are split.

    Attributes:
        x: What to give to Keras in place of the original.
        batch_size: For a stream, that of its first batch, once it has been sampled.
    """

    def __init__(
        self,
        x: Any,
        y: Nested = None,
        sample_weight: Nested = None,
        batch_size: int | None = None,
        names: tuple[Sequence[str], Sequence[str]] = ((), ()),
    ) -> None:
        self.is_arrays = all(hasattr(leaf, "shape") for leaf in keras.tree.flatten(x))
        if not self.is_arrays and (
            isinstance(x, (str, list, tuple, dict)) or not isinstance(x, Iterable)
        ):
            raise ValueError(
                "`x` must be arrays, a `tf.data.Dataset`, a `PyDataset` or a generator. "
                f"Received: x of type {type(x).__name__}"
            )
        if not self.is_arrays and (y is not None or sample_weight is not None):
            raise ValueError(
                "`y` and `sample_weight` must be left out unless `x` holds arrays: a dataset "
                f"yields them itself. Received: x of type {type(x).__name__}"
            )
        if _is_from_tensorflow(x, "distribute.DistributedDataset"):
            raise ValueError(
                "`x` must be a plain dataset, since the distiller splits each batch itself. "
                "Received: a distributed one"
            )
        if _is_tf_dataset(x) and isinstance(x.element_spec, dict):
            x = x.map(lambda record: split_record(record, *names))
        self.x, self.y, self.sample_weight = x, y, sample_weight
        self.batch_size = batch_size or DEFAULT_BATCH_SIZE
        self._sample: Batch | None = None

    @property
    def is_one_shot(self) -> bool:
        return isinstance(self.x, types.GeneratorType)

    def batch_count(self) -> float | None:
        """The batches in one pass: infinite if it never ends, `None` if that is not known."""
        if self.is_arrays:
            return math.ceil(arrays.count_samples(self.x) / self.batch_size)
        if _is_tf_dataset(self.x):
            count = int(self.x.cardinality())
            return {-1: math.inf, -2: None}.get(count, count)
        if isinstance(self.x, keras.utils.PyDataset):
            return math.inf if self.x.num_batches is None else self.x.num_batches
        return len(self.x) if hasattr(self.x, "__len__") else None

    def batches(self) -> Iterator[Batch]:
        """One epoch, in NumPy arrays."""
        is_py_dataset = isinstance(self.x, keras.utils.PyDataset)
        if is_py_dataset:
            self.x.on_epoch_begin()
        yield from self._read(self.x)
        if is_py_dataset:
            self.x.on_epoch_end()

    def whole(self) -> Batch:
        """All the data, which must be arrays."""
        batch = Batch(*to_numpy((self.x, self.y, self.sample_weight)))
        sizes = [len(array) for array in keras.tree.flatten(tuple(batch)) if array is not None]
        if len(set(sizes)) > 1:
            raise ValueError(
                f"`x`, `y` and `sample_weight` must have as many samples each. Received: {sizes}"
            )
        return batch

    def sample(self) -> Batch:
        """Up to `SAMPLE_COUNT` samples: the first of a stream, or spread evenly over arrays."""
        if self._sample is None:
            self._sample = self._spread_sample() if self.is_arrays else self._leading_sample()
        return self._sample

    def known_labels(self) -> Nested:
        """The labels that can be seen ahead: all those in arrays, and the first of a stream."""
        return (self.whole() if self.is_arrays else self.sample()).y

    def _read(self, stream: Any) -> Iterator[Batch]:
        if self.is_arrays:
            return arrays.split(self.whole(), self.batch_size)
        return (Batch(*to_numpy(tuple(Batch.of(data)))) for data in stream)

    def _spread_sample(self) -> Batch:
        whole = self.whole()
        total = arrays.count_samples(whole)
        if total == 0:
            raise ValueError("`x` must hold at least one sample. Received: none")
        count = min(total, SAMPLE_COUNT, max(2, SAMPLE_BYTES * total // arrays.count_bytes(whole)))
        rows = np.linspace(0, total - 1, count).astype(int)
        # Sorted data stays mixed in any leading part of the sample.
        return arrays.take_samples(whole, np.random.default_rng(0).permutation(rows))

    def _leading_sample(self) -> Batch:
        stream = self.x
        if self.is_one_shot:
            stream, kept = itertools.tee(self.x)
            self.x = (data for data in kept)
        batches: list[Batch] = []
        for batch in self._read(stream):
            if any(
                np.ndim(leaf) == 0 for leaf in keras.tree.flatten(tuple(batch)) if leaf is not None
            ):
                raise ValueError(
                    "`x` must yield batches: a `tf.data.Dataset` needs `.batch(...)`. "
                    "Received: single samples"
                )
            if batches and arrays.shapes_of_a_sample(batch) != arrays.shapes_of_a_sample(
                batches[0]
            ):
                break
            if not batches:
                self.batch_size = arrays.count_samples(batch)
            batches.append(batch)
            is_full = sum(map(arrays.count_samples, batches)) >= SAMPLE_COUNT
            if is_full or arrays.count_bytes(batches) >= SAMPLE_BYTES:
                break
        if not batches:
            raise ValueError("`x` must yield at least one batch. Received: none")
        return arrays.take_samples(arrays.concatenate(batches), slice(SAMPLE_COUNT))


def _is_tf_dataset(x: Any) -> bool:
    return _is_from_tensorflow(x, "data.Dataset")


def _is_from_tensorflow(x: Any, kind: str) -> bool:
    # Whoever holds a dataset has imported TensorFlow, which the JAX backend does not need.
    tensorflow = sys.modules.get("tensorflow")
    return tensorflow is not None and isinstance(x, operator.attrgetter(kind)(tensorflow))
