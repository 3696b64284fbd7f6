"""The Keras contenders. Steps are timed inside `fit`, input pipeline included."""

import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

import keras_kd as kd
from benchmarks import cifar
from benchmarks.cifar import compile_classifier, cosine_sgd
from benchmarks.speed import BATCH_SIZE, CLASSES, FAST_PRECISION, REPEATS, TEACHERS, make_images
from benchmarks.speed.machine import evict_from_cache
from benchmarks.speed.timing import Round, timed

STORED_BATCHES = 12 * REPEATS
APPLICATION_SIZE = 64


def student(policy: str) -> keras.Model:
    keras.config.set_dtype_policy(policy)
    model = kd.models.vgg8()
    keras.config.set_dtype_policy("float32")
    return model


def fit_round(model: keras.Model, data: Any, before: Callable[[], None] = lambda: None) -> Round:
    """One epoch. Its first step is left out, since a long epoch has only one of those too."""
    # The first round shows what `"auto"` chose.
    verbosities = itertools.chain([2], itertools.repeat(0))

    def run() -> float:
        ends: list[float] = []
        model.fit(data, callbacks=[_Clock(before, ends)], verbose=next(verbosities))
        return (max(ends) - min(ends)) / (len(ends) - 1)

    return run


class _Clock(keras.callbacks.Callback):
    # Keras then calls it once a step's logs are ready, and need not hold the next step back.
    async_safe = True

    def __init__(self, before: Callable[[], None], ends: list[float]) -> None:
        super().__init__()
        self.before, self.ends = before, ends

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.before()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.ends.append(time.perf_counter())


def views(batches: int, size: int = 32) -> keras.utils.PyDataset:
    return cifar.views(make_images(batches * BATCH_SIZE, size), seed=0)


def distiller(precision: str, policy: str, count: int = TEACHERS) -> kd.MultiTeacherDistiller:
    # The seed gives every process the teachers that wrote the store.
    keras.utils.set_random_seed(0)
    teachers = [kd.models.resnet32x4() for _ in range(count)]
    model = kd.MultiTeacherDistiller(student(policy), teachers, teacher_precision=precision)
    model.compile(cosine_sgd(10_000), metrics=["accuracy"])
    return model


def alone(policy: str) -> Round:
    model = student(policy)
    compile_classifier(model, cosine_sgd(10_000))
    return fit_round(model, views(STORED_BATCHES))


def live(precision: str, policy: str, count: int = TEACHERS) -> Round:
    return fit_round(distiller(precision, policy, count), views(5 * REPEATS))


def live_without_xla(precision: str, policy: str) -> Round:
    """Few steps, since JAX then runs each operation by itself."""
    model = distiller(precision, policy)
    model.compile(cosine_sgd(10_000), metrics=["accuracy"], jit_compile=False)
    return fit_round(model, views(5))


def precompute(folder: Path, batches: int = STORED_BATCHES) -> Round:
    """The seconds for each batch of a whole `precompute` call. It leaves a store in `folder`."""
    model, data = distiller(FAST_PRECISION, "float32"), views(batches)
    model.precompute(data, path=folder, views=1)

    def write() -> None:
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            model.precompute(data, path=scratch, views=1, verbose=0)

    run = timed(write, 1)
    return lambda: run() / batches


def from_store(folder: Path, policy: str, is_cold: bool) -> Round:
    before = (lambda: evict_from_cache(folder)) if is_cold else (lambda: None)
    return fit_round(distiller(FAST_PRECISION, policy), kd.TeacherStore(folder), before)


def one_teacher(application: str, precision: str | None) -> Round:
    """Soft targets from one teacher. With no `precision`, through `keras.distillation`."""
    shape = (APPLICATION_SIZE, APPLICATION_SIZE, 3)
    options = {"weights": None, "classes": CLASSES, "classifier_activation": None}
    keras.utils.set_random_seed(0)
    teacher = getattr(keras.applications, application)(input_shape=shape, **options)
    small = kd.models.resnet8(input_shape=shape, width=0.5)
    if precision is None:
        loss = keras.distillation.LogitsDistillation(temperature=4.0)
        model = keras.distillation.Distiller(teacher, small, loss)
    else:
        model = kd.MultiTeacherDistiller(small, teacher, "kd", teacher_precision=precision)
    compile_classifier(model, cosine_sgd(10_000))
    return fit_round(model, views(6 * REPEATS, APPLICATION_SIZE))


def fsp(shapes: list[tuple[int, int]]) -> Round:
    import tensorflow as tf

    teacher = [tf.random.uniform((BATCH_SIZE, side, side, width)) for side, width in shapes]
    student = [tf.random.uniform(maps.shape) for maps in teacher]
    loss = kd.losses.FSP()

    @tf.function
    def gradients(teacher: list[tf.Tensor], student: list[tf.Tensor]) -> list[tf.Tensor]:
        return tf.gradients(loss(teacher, student), student)

    return timed(lambda: gradients(teacher, student), 20)
