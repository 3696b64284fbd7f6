"""The devices that a whole run takes for itself."""

import functools
import os

import keras

from keras_kd.devices import DataParallelDevices, Devices, StrategyDevices, current_devices
from keras_kd.tensors.backend import on_tensorflow


def all_devices() -> Devices:
    """The workers of `TF_CONFIG`, or else every GPU of this machine."""
    if current_devices().count > 1:
        raise ValueError("`kd.distill` must be called outside any `scope()`: it opens its own.")
    return _all_devices(os.environ.get("TF_CONFIG"))


# A second strategy in one process would reuse the numbers of the first one's exchanges.
@functools.cache
def _all_devices(config: str | None) -> Devices:
    if config:
        return _cluster(config)
    if not on_tensorflow():
        names = keras.distribution.list_devices()
        return DataParallelDevices(keras.distribution.DataParallel()) if names[1:] else Devices()

    import tensorflow as tf

    found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return StrategyDevices(tf.distribute.MirroredStrategy(found)) if found[1:] else Devices()


def _cluster(config: str) -> Devices:
    if not on_tensorflow():
        raise ValueError("`TF_CONFIG` needs the TensorFlow backend. Unset it to train on JAX.")
    import tensorflow as tf

    try:
        return StrategyDevices(tf.distribute.MultiWorkerMirroredStrategy())
    except RuntimeError as error:
        raise ValueError(
            "With `TF_CONFIG`, `kd.distill` must come ahead of any other use of TensorFlow: give "
            f"it files and names, rather than models. TensorFlow says: {error}"
        ) from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            '`TF_CONFIG` must be JSON like {"cluster": {"worker": ["a:2222", "b:2222"]}, "task": '
            f'{{"type": "worker", "index": 0}}}}. Received: {config}, which fails: {error}'
        ) from error
