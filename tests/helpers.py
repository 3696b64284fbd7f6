"""Tiny models and data."""

import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

import keras_kd as kd

ROOT = Path(__file__).parents[1]
CLASSES = 3
ON_TENSORFLOW = keras.backend.backend() == "tensorflow"


def reference(case):
    with np.load(ROOT / "tests" / "reference" / f"case_{case}.npz") as file:
        return {k: v.astype("float32") if v.dtype.kind == "f" else v for k, v in file.items()}


def images(count=8, size=8, classes=CLASSES, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, size, size, 3)).astype("float32")
    return x, np.arange(count) % classes


def vectors(count=8, width=4):
    x = np.random.default_rng(0).normal(size=(count, width)).astype("float32")
    return x, np.arange(count) % CLASSES


def convnet(width=4, classes=CLASSES, size=8, activation=None, front=(), seed=None, norm=True):
    if seed is not None:
        keras.utils.set_random_seed(seed)
    body = [
        layers.Conv2D(width, 3, padding="same", activation="relu", name="stem"),
        layers.Conv2D(2 * width, 3, strides=2, padding="same", use_bias=False, name="stage"),
        *([layers.BatchNormalization(name="norm")] if norm else []),
        layers.ReLU(name="last_map"),
        layers.GlobalAveragePooling2D(name="pool"),
        layers.Dense(classes, activation, name="head"),
    ]
    return keras.Sequential([keras.Input((size, size, 3)), *front, *body])


def mlp(units=CLASSES, activation=None, width=6, inputs=4):
    hidden = layers.Dense(width, "relu", name="hidden")
    return keras.Sequential(
        [keras.Input((inputs,)), hidden, layers.Dense(units, activation, name="head")]
    )


def constant(outputs, activation=None):
    """A model whose logits are `outputs`, whatever its input of one number."""
    model = keras.Sequential([keras.Input((1,)), layers.Dense(len(outputs), activation)])
    model.set_weights([np.zeros((1, len(outputs))), np.array(outputs)])
    return model


@keras.saving.register_keras_serializable("tests")
class Subclassed(keras.Model):
    def __init__(self, activation=None, returns_maps=False, **kwargs):
        super().__init__(**kwargs)
        self.activation, self.returns_maps = activation, returns_maps
        self.first = layers.Conv2D(4, 3, activation="relu")
        self.second = layers.Conv2D(5, 3, activation="relu")
        self.head = layers.Dense(CLASSES, activation)

    def call(self, x):
        early = self.first(x)
        late = self.second(early)
        scores = self.head(keras.ops.mean(late, axis=(1, 2)))
        return {"early": early, "late": late, "scores": scores} if self.returns_maps else scores


def subclassed(**arguments):
    model = Subclassed(**arguments)
    model(images()[0])
    return model


def distiller(student, teachers, method="ca_mkd", rate=0.1, compiling=None, **arguments):
    """Compiled for SGD. TensorFlow runs it eagerly, which for a few steps is much quicker."""
    model = kd.MultiTeacherDistiller(student, teachers, method, **arguments)
    defaults = {"optimizer": keras.optimizers.SGD(rate), "run_eagerly": ON_TENSORFLOW}
    model.compile(**defaults | (compiling or {}))
    return model


def traced(student, teachers, method="ca_mkd", compiling=None, **arguments):
    compiling = {"run_eagerly": False} | (compiling or {})
    return distiller(student, teachers, method, compiling=compiling, **arguments)


def fit(model, *data, **arguments):
    """The logs of the last epoch."""
    history = model.fit(*data, **{"verbose": 0, "shuffle": False} | arguments).history
    return {name: values[-1] for name, values in history.items()}


def first_logs(student, teachers, *data, method="ca_mkd", loss=None, **arguments):
    return fit(distiller(student, teachers, method, compiling={"loss": loss}), *data, **arguments)


def assert_same_weights(first, second, atol=1e-5):
    for ours, theirs in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=atol, rtol=0)


def value_and_gradient(function, *arguments):
    """The gradient is a list, with an entry for each argument."""
    tensors = [keras.ops.convert_to_tensor(argument) for argument in arguments]
    if ON_TENSORFLOW:
        import tensorflow as tf

        with tf.GradientTape() as tape:
            tape.watch(tensors)
            value = function(*tensors)
        gradients = tape.gradient(value, tensors)
    else:
        import jax

        def stateless(tensors):
            with keras.StatelessScope():
                return function(*tensors)

        value, gradients = jax.value_and_grad(stateless)(tensors)
    return float(value), [np.asarray(gradient) for gradient in gradients]


def largest_difference(student, saved_model, x):
    import tensorflow as tf

    loaded = tf.saved_model.load(str(saved_model))
    return np.abs(loaded.serve(x) - student.predict(x, verbose=0)).max()


def run_python(code, *arguments, status=0, **environment):
    """Runs code in a new process, and returns what it prints."""
    search_path = os.pathsep.join([str(ROOT), *sys.path])
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": search_path} | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == status, result.stderr
    return result.stdout
