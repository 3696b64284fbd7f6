"""Reads a dataset as a series of views."""

import hashlib
import math
from collections.abc import Callable, Iterator

import keras

from keras_kd.data import arrays
from keras_kd.data.source import Batch, Source
from keras_kd.teachers.store.parts import Part
from keras_kd.tensors import Nested


class ViewStream:
    """Each view is one pass over the data, or `steps` batches of it, through `augment`.

    `sample` holds some views, and `signature` describes the layers of `augment`. With a `part`,
    a view holds only that part's samples, and `orders` gains a digest of the whole of it.
    """

    def __init__(
        self,
        source: Source,
        steps: int | None,
        sample: Batch,
        augment: Callable[[Nested], Nested],
        signature: list[str],
        part: Part | None,
    ) -> None:
        if steps is None and (source.is_one_shot or source.batch_count() == math.inf):
            raise ValueError(
                "`steps_per_view` must be given for a generator or an endless dataset. "
                "Received: steps_per_view=None"
            )
        self.source = source
        self.steps = steps
        self.augment = augment
        self.signature = signature
        self.sample = sample
        self.part = part
        self.orders: list[str] = []
        for array in keras.tree.flatten(tuple(self.sample)):
            if array is not None and array.dtype.kind not in "biuf":
                raise ValueError(f"A store must hold numbers. Received data of dtype {array.dtype}")
        self._rest: Iterator[Batch] = iter(())

    def count_samples(self, limit: int) -> int:
        """The samples in a view, or slightly more. Counting stops once it is past `limit`."""
        if self.source.is_arrays and self.steps is None:
            return arrays.count_samples(self.source.x)
        if (batches := self.steps or self.source.batch_count()) is not None:
            return int(batches) * self.source.batch_size
        total = 0
        for batch in self.source.batches():
            if (total := total + arrays.count_samples(batch)) > limit:
                break
        return total

    def next_view(self) -> Iterator[Batch]:
        shapes = arrays.shapes_of_a_sample(self.sample)
        batches = self._next_batches()
        for batch in map(self._augmented, self._own(batches, self.part) if self.part else batches):
            if arrays.shapes_of_a_sample(batch) != shapes:
                raise ValueError(
                    "The samples of a store must all have the same shape: pad or resize them. "
                    f"Received: {shapes}, then {arrays.shapes_of_a_sample(batch)}"
                )
            yield batch

    def _next_batches(self) -> Iterator[Batch]:
        if self.steps is None:
            yield from self.source.batches()
            return
        for _ in range(self.steps):
            batch = next(self._rest, None)
            if batch is None:
                self._rest = self.source.batches()
                batch = next(self._rest, None)
            if batch is None:
                raise ValueError(
                    f"`x` must yield `steps_per_view={self.steps}` batches for each view. "
                    "It ran out."
                )
            yield batch

    def _own(self, batches: Iterator[Batch], part: Part) -> Iterator[Batch]:
        order, seen = hashlib.sha256(), 0
        for batch in batches:
            order.update(arrays.digest(batch.identifying()).encode())
            own = arrays.take_samples(
                batch, slice((part.position - seen) % part.total, None, part.total)
            )
            seen += arrays.count_samples(batch)
            if arrays.count_samples(own):
                yield own
        if seen < part.total:
            raise ValueError(
                f"`x` must hold a sample for each of {part.total} parts. Received: {seen}"
            )
        self.orders.append(order.hexdigest()[:16])

    def _augmented(self, batch: Batch) -> Batch:
        return batch._replace(x=self.augment(batch.x))
