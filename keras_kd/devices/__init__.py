"""Where a model runs: on one device, under `tf.distribute`, or under `keras.distribution`."""

import keras

from keras_kd.devices.data_parallel import DataParallelDevices
from keras_kd.devices.devices import Devices
from keras_kd.devices.strategy import StrategyDevices
from keras_kd.tensors.backend import on_tensorflow

__all__ = ["DataParallelDevices", "Devices", "StrategyDevices", "current_devices"]


def current_devices() -> Devices:
    """Those of the scope that the caller is in."""
    if on_tensorflow():
        import tensorflow as tf

        has_strategy = tf.distribute.has_strategy()
        return StrategyDevices(tf.distribute.get_strategy()) if has_strategy else Devices()
    distribution = keras.distribution.distribution()
    if isinstance(distribution, keras.distribution.DataParallel):
        import jax

        if jax.process_count() == 1:
            return DataParallelDevices(distribution)
    return Devices()
