"""Bends Keras's loops to several devices, for a model that splits its batches itself."""

import contextlib
import functools
import random
from collections.abc import Callable
from typing import Any, Concatenate

import keras

from keras_kd.devices import Devices, StrategyDevices, current_devices
from keras_kd.devices.strategy import WholeBatches


def in_scope[Model: "DistributedModel", **Arguments, Result](
    method: Callable[Concatenate[Model, Arguments], Result],
) -> Callable[Concatenate[Model, Arguments], Result]:
    """For methods that make variables, since users leave the scope once they have compiled."""

    @functools.wraps(method)
    def scoped(self: Model, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with self._scope():
            return method(self, *args, **kwargs)

    return scoped


class DistributedModel(keras.Model):
    """Belongs to the devices of the scope that it is made in."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._devices = current_devices()

    @property
    def distribute_strategy(self) -> Any:
        if isinstance(self._devices, StrategyDevices):
            return WholeBatches(self._devices)
        return super().distribute_strategy

    def compile(self, optimizer: Any, **options: Any) -> None:
        if optimizer:
            self._devices.require_on_all("optimizer", optimizer.variables)
            steps = getattr(optimizer, "inner_optimizer", optimizer).gradient_accumulation_steps
            if steps and isinstance(self._devices, StrategyDevices) and self._devices.count > 1:
                raise ValueError(
                    "`gradient_accumulation_steps` must be left out under `tf.distribute`, where "
                    f"Keras cannot do it. Received: gradient_accumulation_steps={steps}"
                )
        super().compile(optimizer, **options)
        jit_compile = options.get("jit_compile", "auto")
        if isinstance(self._devices, StrategyDevices) and not self.run_eagerly:
            # Keras gives XLA up under a strategy. This is its rule for one device.
            has_gpu = any("GPU" in name for name in self._devices.strategy.extended.worker_devices)
            is_wanted = has_gpu if jit_compile == "auto" else jit_compile
            self.jit_compile = bool(is_wanted) and self.supports_jit

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        if self._devices.workers > 1:
            # Keras shuffles arrays from the global seed, and all the workers need one order.
            keras.utils.set_random_seed(self._devices.agree(random.randrange(2**31)))
        return self._fed_whole(super().fit, args, kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        return self._fed_whole(super().evaluate, args, kwargs)

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        with self._devices.feeding():
            return super().predict(*args, **kwargs)

    def train_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        return self._fed_whole(super().train_on_batch, args, kwargs)

    def test_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        return self._fed_whole(super().test_on_batch, args, kwargs)

    def make_train_function(self, force: bool = False) -> None:
        if self._devices.count > 1:
            # JAX fixes here where each variable is to live.
            self._build_optimizer()
        super().make_train_function(force)

    def _fed_whole(self, loop: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self._devices.count > 1:
            self._devices.require_on_all("metrics", self.metrics_variables)
            self._build_optimizer()
        with self._devices.feeding():
            return loop(*args, **kwargs)

    def _scope(self) -> contextlib.AbstractContextManager[Any]:
        if type(self._devices) is Devices and current_devices().count > 1:
            raise ValueError(
                "The distiller must be made in the `scope()` that it is used in. "
                "Received one that was made outside it."
            )
        return self._devices.scope()

    @in_scope
    def _build_optimizer(self) -> None:
        if getattr(self, "optimizer", None) is not None and not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)
