"""Training from a store."""

import keras
import numpy as np
import pytest
from keras import callbacks, layers

import keras_kd as kd
from keras_kd.teachers.panel import Panel
from tests.helpers import assert_same_weights, convnet, distiller, fit, images, traced
from tests.teachers.store.helpers import Augmented, records, teachers, write

FOR_MIXUP = {"loss": keras.losses.CategoricalCrossentropy(from_logits=True)}


def assert_aligned(store, teacher):
    for view in range(store.views):
        stored = records(store, view)
        expected = teacher(stored["x"].astype("float32"))
        np.testing.assert_allclose(stored["teachers/teacher_0/output:0"], expected, atol=1e-5)


@pytest.mark.parametrize("method", ["kd", "ca_mkd", "fsp"])
def test_a_store_teaches_what_the_live_teachers_do_without_running_them(
    tmp_path, monkeypatch, method
):
    x, y = images(12)
    weights = np.linspace(0, 2, 12)
    live, stored = (distiller(convnet(seed=0), teachers(), method, rate=0.01) for _ in range(2))
    stored.set_weights(live.get_weights())
    start = live.student.get_weights()[0]
    expected = fit(live, x, y, sample_weight=weights, batch_size=6, epochs=2)
    store = write(tmp_path, x, y, method=method, sample_weight=weights, batch_size=6)

    for name in ("run", "infer", "measure"):
        monkeypatch.delattr(Panel, name)
    assert fit(stored, store, epochs=2) == pytest.approx(expected, rel=0.02)
    ours, theirs = (model.student.get_weights()[0] for model in (stored, live))
    assert np.linalg.norm(ours - theirs) < 0.15 * np.linalg.norm(theirs - start)


@pytest.mark.core
def test_each_output_stays_with_its_shuffled_and_mixed_view(tmp_path):
    store = write(tmp_path, Augmented(), views=3)
    assert (store.views, store.samples) == (3, 22)
    assert_aligned(store, teachers()[0])
    assert not np.array_equal(*(np.sort(records(store, v)["x"], axis=0) for v in (0, 1)))

    copy = traced(convnet(6, seed=1, norm=False), teachers()[0], "kd", FOR_MIXUP, rate=0.0)
    assert fit(copy, store, shuffle=True, epochs=3)["logit_loss"] == pytest.approx(0, abs=1e-5)


@pytest.mark.tensorflow
def test_a_tf_dataset_is_shuffled_and_cropped_anew_for_each_view(tmp_path):
    import tensorflow as tf

    dataset = (
        tf.data.Dataset.from_tensor_slices(images(10, size=12))
        .shuffle(10)
        .map(lambda x, y: (tf.image.random_crop(x, (8, 8, 3)), y))
        .batch(4)
    )
    store = write(tmp_path, dataset)
    assert (store.views, store.samples) == (4, 10)
    assert len({records(store, view)["x"].tobytes() for view in range(4)}) == 4
    assert_aligned(store, teachers()[0])


@pytest.mark.core
def test_an_epoch_is_one_view_of_each_sample_in_a_new_order(tmp_path, monkeypatch):
    store = write(tmp_path, Augmented(), views=2)
    model, epochs = distiller(convnet(), teachers(), compiling=FOR_MIXUP), [{}]
    read = kd.distiller.StoredBatches.__getitem__

    def spy(self, index):
        batch = read(self, index)
        epochs[-1][index] = batch[0]["inputs"][:, 0, 0, 0].tolist()
        return batch

    monkeypatch.setattr(kd.distiller.StoredBatches, "__getitem__", spy)
    start = callbacks.LambdaCallback(on_epoch_begin=lambda *_: epochs.append({}))
    fit(model, store, shuffle=True, epochs=3, batch_size=5, callbacks=[start])
    seen = [sum(epoch.values(), []) for epoch in epochs[1:]]
    for view, pixels in zip((0, 1, 0), seen, strict=True):
        assert sorted(pixels) == sorted(records(store, view)["x"][:, 0, 0, 0].tolist())
    assert seen[0] != seen[2]


def test_the_students_own_random_layers_make_the_views(tmp_path):
    def flipping():
        return distiller(convnet(front=[layers.RandomFlip()]), teachers())

    store = flipping().precompute(*images(), path=tmp_path / "flipped", verbose=0)
    assert store.views == 4
    assert not np.array_equal(records(store, 0)["x"], records(store, 1)["x"])
    assert_aligned(store, teachers()[0])
    assert np.isfinite(fit(flipping(), store)["loss"])

    plain = write(tmp_path / "plain", *images())
    assert plain.views == 1
    with pytest.raises(ValueError, match="student's leading random layers"):
        fit(flipping(), plain)


def test_one_store_serves_other_students_methods_and_subsets_of_its_teachers(tmp_path):
    write(tmp_path, *images(), method=["ca_mkd", "fsp"])
    for width, chosen, method in [
        (3, teachers(), "kd"),
        (5, teachers()[::-1], "fsp"),
        (2, teachers()[1], "ca_mkd"),
    ]:
        model = distiller(convnet(width), chosen, method, rate=0.0)
        stored = fit(model, kd.TeacherStore(tmp_path))
        assert stored == pytest.approx(fit(model, *images()), rel=0.02)


@pytest.mark.core
def test_an_interrupted_fit_goes_on_with_the_right_view(tmp_path):
    store = write(tmp_path / "store", Augmented(), views=3)

    def run(*extra):
        model = distiller(convnet(seed=3), teachers(), rate=0.01, compiling=FOR_MIXUP)
        backup = callbacks.BackupAndRestore(tmp_path / "backup")
        fit(model, store, shuffle=True, epochs=3, callbacks=[backup, *extra])
        return model

    def crash(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    unbroken = run()
    with pytest.raises(KeyboardInterrupt):
        run(callbacks.LambdaCallback(crash))
    assert_same_weights(run(), unbroken)


def test_an_unlabelled_store_trains_and_validates(tmp_path):
    x, _ = images()
    model = distiller(convnet(activation="softmax"), teachers(), label_weight=0)
    store = model.precompute(x, path=tmp_path, verbose=0)
    assert np.isfinite(fit(model, store, validation_data=(x,))["val_loss"])


def test_a_stale_store_is_refused(tmp_path):
    store = write(tmp_path, *images())
    first, second = teachers()
    with pytest.raises(ValueError, match="stale: teacher_1 had another `preprocess`"):
        fit(distiller(convnet(), [first, kd.Teacher(second, lambda x: x / 2)]), store)
    model = distiller(convnet(), [first, second])
    first.weights[0].assign_add(keras.ops.full(first.weights[0].shape, 1e-3))
    with pytest.raises(ValueError, match="stale: the weights of teacher_0"):
        fit(model, store)


def test_an_insufficient_store_is_refused(tmp_path):
    store = write(tmp_path, *images(), method="kd")
    with pytest.raises(ValueError, match="insufficient: it lacks the feature map .* of teacher_0"):
        fit(distiller(convnet(), teachers()), store)
