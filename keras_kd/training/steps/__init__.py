"""The gradient step, which is all that differs between the backends and the devices."""

import keras

from keras_kd.devices import DataParallelDevices, Devices, StrategyDevices
from keras_kd.training.lesson import Lesson
from keras_kd.training.steps.jax_steps import DataParallelSteps, JaxSteps
from keras_kd.training.steps.replica_steps import ReplicaSteps
from keras_kd.training.steps.tensorflow_steps import TensorFlowSteps

Steps = TensorFlowSteps | JaxSteps


def steps_for(model: keras.Model, lesson: Lesson, devices: Devices) -> Steps:
    if isinstance(devices, StrategyDevices):
        return ReplicaSteps(model, lesson, devices)
    if isinstance(devices, DataParallelDevices):
        return DataParallelSteps(model, lesson, devices)
    classes: dict[str, type[Steps]] = {"tensorflow": TensorFlowSteps, "jax": JaxSteps}
    if (backend := keras.backend.backend()) not in classes:
        raise ValueError(f"The Keras backend must be TensorFlow or JAX. Received: {backend}")
    return classes[backend](model, lesson)
