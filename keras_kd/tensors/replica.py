"""Lets the mathematics of a step see the whole batch, where `tf.distribute` has split it.

JAX needs none of this: there, a step is written for the whole batch, and its compiler splits it.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from keras_kd.tensors import Tensor


@dataclass(frozen=True)
class Replica:
    """One device's part in a step. The batch's loss is the plain mean of the replicas' losses.

    Attributes:
        count: The number of replicas.
        relative_size: Its samples, over the mean of all the replicas'.
        copies: The replicas that hold each sample.
        total: Sums a tensor over the replicas, and passes gradients back.
    """

    count: int = 1
    relative_size: Tensor = 1.0
    copies: Tensor = 1.0
    total: Callable[[Tensor], Tensor] = lambda x: x

    def mean(self, value: Tensor) -> Tensor:
        return self.total(value) / self.count

    def batch_mean(self, own_mean: Tensor) -> Tensor:
        """The mean over the whole batch, from the mean over its own samples."""
        return self.mean(own_mean * self.relative_size)

    def divisor(self, own_mean: Tensor) -> Tensor:
        """What stands for `own_mean` under a loss's fraction bar."""
        return self.batch_mean(own_mean) / self.relative_size

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)


_CURRENT: ContextVar[Replica] = ContextVar("replica")


def current_replica() -> Replica:
    return _CURRENT.get(Replica())
