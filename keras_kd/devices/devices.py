import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import keras

from keras_kd.tensors import Nested

Function = Callable[[Nested], Nested]


class Devices:
    """One device in one process. Subclasses stand for several.

    Attributes:
        count: The devices of all the workers.
        workers: The processes that train together.
        worker: This process's position among them. The chief's is 0.
    """

    count = 1
    workers = 1
    worker = 0

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Puts new variables on every device."""
        return contextlib.nullcontext()

    def feeding(self) -> contextlib.AbstractContextManager[Any]:
        """For Keras's loops, which must leave the batches whole: they split uneven ones wrongly."""
        return contextlib.nullcontext()

    def watching_workers(self) -> contextlib.AbstractContextManager[Any]:
        """Raises a `ConnectionError` if another worker dies."""
        return contextlib.nullcontext()

    def require_on_all(self, argument: str, variables: Iterable[keras.Variable]) -> None:
        stray = next((v for v in variables if not self.is_on_all(v)), None)
        if stray is not None:
            raise ValueError(
                f"`{argument}` must be made in the same `scope()` as the distiller, so that every "
                f"device has a copy. Received one whose variable {stray.path} was made outside it."
            )

    def own_rows(self, samples: int) -> slice:
        """The samples of a batch that this worker's devices get."""
        return slice(0, samples)

    def spread(self, function: Function) -> Function:
        """A function of a batch, for tracing, that shares its work among this worker's devices."""
        return function

    def gather(self, value: Any) -> list[Any]:
        """Every worker's value, which JSON must be able to hold. It waits for them all."""
        return [value]

    def agree(self, value: Any) -> Any:
        """The chief's value."""
        return self.gather(value)[0]

    def together[Result](self, action: Callable[[], Result]) -> Result:
        """Runs an action that needs no other worker. If it fails on one, it fails on all."""
        try:
            result = action()
        except Exception as error:
            self.gather(str(error))
            raise
        for worker, message in enumerate(self.gather(None)):
            if message is not None:
                raise ConnectionAbortedError(f"Worker {worker} has stopped: {message}")
        return result

    def on_chief(self, action: Callable[[], object]) -> None:
        """The other workers wait for it."""
        self.together(action if self.worker == 0 else lambda: None)

    def is_on_all(self, variable: keras.Variable) -> bool:
        return True
