import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np

from keras_kd.data.arrays import take_samples
from keras_kd.devices.devices import Devices, Function
from keras_kd.tensors import Nested


class StrategyDevices(Devices):
    """The replicas of a `MirroredStrategy` or a `MultiWorkerMirroredStrategy`."""

    def __init__(self, strategy: Any) -> None:
        import tensorflow as tf

        kinds = (
            tf.distribute.MirroredStrategy,
            tf.distribute.MultiWorkerMirroredStrategy,
            tf.distribute.OneDeviceStrategy,
        )
        if not isinstance(strategy, kinds):
            raise ValueError(
                f"The strategy must be one of {[kind.__name__ for kind in kinds]}. "
                f"Received: {type(strategy).__name__}"
            )
        self.strategy = strategy
        self.count = strategy.num_replicas_in_sync
        own = self.for_each_replica(lambda index: index)
        self._own = [int(index) for index in strategy.experimental_local_results(own)]
        self.workers = self.count // len(self._own)
        self.worker = self._own[0] // len(self._own)

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        return self.strategy.scope()

    @contextlib.contextmanager
    def watching_workers(self) -> Iterator[None]:
        from tensorflow import errors

        try:
            yield
        except (errors.UnavailableError, errors.AbortedError) as error:
            raise ConnectionError(
                "Another worker has stopped, or cannot be reached. Start them all again to go on."
            ) from error

    def for_each_replica(self, value_of: Callable[[int], Nested]) -> Nested:
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: value_of(context.replica_id_in_sync_group)
        )

    def bounds(self, samples: int) -> np.ndarray:
        """Each replica's first and end row. With too few for all, each gets the whole batch.

        A replica without samples would turn BatchNorm's statistics into NaN.
        """
        if samples < self.count:
            return np.tile([0, samples], (self.count, 1))
        edges = np.arange(self.count + 1) * samples // self.count
        return np.stack([edges[:-1], edges[1:]], axis=1)

    def own_rows(self, samples: int) -> slice:
        own = self.bounds(samples)[self._own]
        return slice(int(own.min()), int(own.max()))

    def spread(self, function: Function) -> Function:
        names = self.strategy.extended.worker_devices
        return function if len(names) == 1 else functools.partial(_run_in_parts, function, names)

    def gather(self, value: Any) -> list[Any]:
        if self.workers == 1:
            return [value]
        line = keras.ops.array(list(f"{json.dumps(value)}\n".encode()), "int64")
        codes = self.strategy.gather(self.for_each_replica(lambda _: line), axis=0).numpy()
        return [json.loads(text) for text in bytes(codes.tolist()).splitlines()[:: len(self._own)]]

    def is_on_all(self, variable: keras.Variable) -> bool:
        return self.strategy.extended.variable_created_in_scope(variable.value)


class WholeBatches:
    """Stands in for the strategy in Keras's loops, so that they neither split nor reduce."""

    num_replicas_in_sync = 1

    def __init__(self, devices: StrategyDevices) -> None:
        self.scope = devices.scope

    def experimental_distribute_dataset(self, dataset: Any) -> Any:
        return dataset

    def run(self, function: Callable[..., Nested], args: tuple[Nested, ...]) -> Nested:
        return function(*args)


def _run_in_parts(function: Function, names: list[str], batch: Nested) -> Nested:
    import tensorflow as tf

    samples = tf.shape(keras.tree.flatten(batch)[0])[0]
    results = []
    for index, name in enumerate(names):
        start, stop = (samples * edge // len(names) for edge in (index, index + 1))
        # A device with no sample of its own borrows one, since not every layer takes none.
        part = take_samples(batch, slice(start, tf.maximum(stop, start + 1)))
        with tf.device(name):
            results.append(take_samples(function(part), slice(stop - start)))
    return keras.tree.map_structure(lambda *parts: tf.concat(parts, 0), *results)
