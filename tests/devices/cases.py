"""What must hold on two devices. `test_devices.py` runs this file in processes of their own."""

import contextlib
import functools
import os
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers

import keras_kd as kd
from keras_kd.devices import current_devices
from keras_kd.teachers.store.shards import ShardReader
from tests.helpers import CLASSES, ON_TENSORFLOW, assert_same_weights, convnet, fit, images, traced

IS_CLUSTER = "TF_CONFIG" in os.environ
in_one_process = pytest.mark.skipif(IS_CLUSTER, reason="needs no second worker")
in_a_cluster = pytest.mark.skipif(not IS_CLUSTER, reason="needs a second worker")
X, Y = images(11)
Y[3] = -1
WEIGHTS = np.linspace(0, 2, len(Y), dtype="float32")
# The parts have 2 and 3 samples, then 2 and 3 again, then none and 1.
BATCH_SIZE = 5


@functools.cache
def engine():
    if not ON_TENSORFLOW:
        return keras.distribution.DataParallel(devices=keras.distribution.list_devices("cpu"))
    import tensorflow as tf

    if IS_CLUSTER:
        return tf.distribute.MultiWorkerMirroredStrategy()
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


two_devices = engine().scope


@pytest.fixture
def shared(request):
    """A folder that all the workers see."""
    return Path(os.environ["SHARED_FOLDER"], request.node.name)


def student(norm):
    penalties = {"kernel_regularizer": "l2", "activity_regularizer": keras.regularizers.L2(0.001)}
    body = [
        layers.Conv2D(3, 3, padding="same", activation="relu", **penalties),
        *([layers.BatchNormalization(synchronized=ON_TENSORFLOW, momentum=0.5)] if norm else []),
        layers.Conv2D(4, 3, strides=2, padding="same", activation="relu"),
        layers.GlobalAveragePooling2D(),
        layers.Dense(CLASSES),
    ]
    return keras.Sequential([keras.Input((8, 8, 3)), *body])


def make(scope, method="kd", norm=False, optimizer=None, teacher_precision=None, **compiling):
    options = dict(optimizer or {})
    kind = options.pop("kind", keras.optimizers.SGD)
    with scope():
        teachers = [convnet(width, seed=width) for width in (4, 5)]
        compiling["optimizer"] = kind(0.01, momentum=0.5, **options)
        method = method() if callable(method) else method
        return traced(
            student(norm), teachers, method, compiling, teacher_precision=teacher_precision
        )


def assert_trains_as_on_one_device(train, jit_compile=False, **arguments):
    one, two = (
        make(scope, jit_compile=xla, **arguments)
        for scope, xla in [
            (contextlib.nullcontext, not ON_TENSORFLOW),
            (two_devices, jit_compile or not ON_TENSORFLOW),
        ]
    )
    first = one.student.get_weights()[0].copy()
    assert train(two) == pytest.approx(train(one), rel=1e-4, abs=1e-5)
    assert_same_weights(one, two)
    assert np.abs(two.student.get_weights()[0] - first).max() > 1e-3
    return one, two


def test_a_run_under_xla_equals_that_on_one_device(shared):
    def train(model):
        validation = (X, Y, WEIGHTS)
        settings = {"sample_weight": WEIGHTS, "batch_size": BATCH_SIZE, "epochs": 2}
        return fit(model, X, Y, validation_data=validation, **settings)

    one, two = assert_trains_as_on_one_device(
        train,
        jit_compile=True,
        method=lambda: ["ca_mkd", kd.methods.dist(0.1, weighting="gradient")],
        norm=True,
        metrics=["accuracy"],
        weighted_metrics=["accuracy"],
    )
    assert two.jit_compile
    np.testing.assert_allclose(two.predict(X, verbose=0), one.predict(X, verbose=0), atol=1e-4)
    if ON_TENSORFLOW:
        programs = "".join(path.read_text() for path in Path(os.environ["XLA_DUMPS"]).glob("*.txt"))
        assert "Conv2DBackpropFilter" in programs


def test_a_store_and_a_clipped_sum_give_what_one_device_does(shared, monkeypatch):
    alone = shared.with_name(f"alone_{os.getpid()}")
    store = make(contextlib.nullcontext, "ca_mkd").precompute(X, Y, path=alone, verbose=0)
    counts = []
    read = ShardReader.read
    monkeypatch.setattr(ShardReader, "read", lambda *a: counts.append(len(a[1])) or read(*a))

    def train(model):
        counts.append("fit")
        return fit(model, store, batch_size=BATCH_SIZE, shuffle=True, epochs=2)

    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="sum")
    clipping = {"global_clipnorm": 2.0}
    assert_trains_as_on_one_device(train, method="ca_mkd", optimizer=clipping, loss=loss)
    assert (BATCH_SIZE in counts[: counts.index("fit", 1)]) != IS_CLUSTER


@in_a_cluster
def test_the_workers_write_one_store_and_agree_on_a_precision(shared):
    model = make(two_devices, teacher_precision="auto")
    store = model.precompute(X, Y, path=shared, verbose=0)
    assert store.samples == len(X)
    assert len(list(shared.glob("part_*"))) == 2
    with two_devices():
        first, second = current_devices().gather(model.chosen_precisions)
    assert first == second != {}


@in_a_cluster
def test_workers_shuffle_arrays_alike_and_refuse_other_orders():
    model = make(two_devices, optimizer={}, metrics=["accuracy"])
    model.optimizer.learning_rate = 0.0
    expected = fit(model, X, Y, batch_size=4)["logit_loss"]
    with two_devices():
        worker = current_devices().worker
    keras.utils.set_random_seed(worker)
    assert fit(model, X, Y, batch_size=4, shuffle=True)["logit_loss"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="every worker the same batches"):
        fit(model, kd.data.AugmentedImages(X, Y, seed=worker))


@in_one_process
@pytest.mark.parametrize("kind", [keras.optimizers.SGD, kd.optimizers.Muon])
def test_single_batches_checkpoints_and_export_work(shared, kind):
    def train(model):
        return model.train_on_batch(X[:3], Y[:3]) + [model.test_on_batch(X[:3], Y[:3])]

    one, two = assert_trains_as_on_one_device(train, optimizer={"kind": kind})
    shared.mkdir()
    two.save_weights(shared / "two.weights.h5")
    two.export(shared / "student.keras")
    one.train_on_batch(X[:3], Y[:3])
    one.load_weights(shared / "two.weights.h5")
    assert_same_weights(one, two, atol=0)
    assert_same_weights(keras.saving.load_model(shared / "student.keras"), two.student, atol=0)


@in_one_process
def test_the_devices_share_the_teachers_work_on_a_store(shared):
    stores = [
        make(scope).precompute(X, Y, path=shared / name, batch_size=BATCH_SIZE, verbose=0)
        for name, scope in [("one", contextlib.nullcontext), ("two", two_devices)]
    ]
    one, two = (np.load(next(store.path.rglob("*.npy"))) for store in stores)
    for field in one.dtype.names:
        np.testing.assert_allclose(two[field], one[field], atol=1e-5)


@in_one_process
def test_a_bad_label_on_the_second_device_is_named():
    model = make(two_devices)
    model.train_on_batch(X[:2], Y[:2])
    with pytest.raises(ValueError, match="7"):
        for _ in range(2):
            model.train_on_batch(X[:2], np.array([0, 7]))


@in_one_process
def test_what_the_devices_cannot_share_is_refused():
    outside, optimizer = convnet(), keras.optimizers.SGD()
    alone = traced(convnet(), convnet())
    with two_devices():
        with pytest.raises(ValueError, match="`student` must be made in the same"):
            kd.MultiTeacherDistiller(outside, convnet())
        with pytest.raises(ValueError, match="`optimizer` must be made in the same"):
            kd.MultiTeacherDistiller(convnet(), outside).compile(optimizer)
        with pytest.raises(ValueError, match="must be made in the `scope"):
            fit(alone, X, Y)
    if ON_TENSORFLOW:
        import tensorflow as tf

        with pytest.raises(ValueError, match="`gradient_accumulation_steps` must be left out"):
            make(two_devices, optimizer={"gradient_accumulation_steps": 2})
        dataset = tf.data.Dataset.from_tensor_slices((X, Y)).batch(4)
        with pytest.raises(ValueError, match="must be a plain dataset"):
            fit(make(two_devices), engine().experimental_distribute_dataset(dataset))
