import contextlib
from collections.abc import Iterator
from typing import Any

import keras

from keras_kd.data.arrays import count_samples
from keras_kd.devices.devices import Devices, Function
from keras_kd.tensors import Nested


class DataParallelDevices(Devices):
    """The devices of one process under JAX's `keras.distribution.DataParallel`."""

    def __init__(self, distribution: keras.distribution.DataParallel) -> None:
        import jax

        self.distribution = distribution
        self.count = distribution.num_model_replicas
        self._by_sample = distribution.get_data_layout((None,)).backend_layout
        self._whole = jax.sharding.NamedSharding(self._by_sample.mesh, jax.sharding.PartitionSpec())

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        return self.distribution.scope()

    @contextlib.contextmanager
    def feeding(self) -> Iterator[None]:
        with self.scope():
            keras.distribution.set_distribution(None)
            yield

    def place(self, batch: Nested) -> Nested:
        """JAX takes uneven parts only inside a program, so such a batch goes in whole."""
        import jax

        is_even = count_samples(batch) % self.count == 0
        return jax.device_put(batch, self._by_sample if is_even else self._whole)

    def spread(self, function: Function) -> Function:
        import jax

        return lambda batch: function(jax.lax.with_sharding_constraint(batch, self._by_sample))

    def is_on_all(self, variable: keras.Variable) -> bool:
        return variable.value.sharding.device_set == self._whole.device_set
