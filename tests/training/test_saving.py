import zipfile

import keras
import numpy as np
import pytest
from keras import callbacks

import keras_kd as kd
from tests.helpers import (
    assert_same_weights,
    convnet,
    distiller,
    fit,
    images,
    mlp,
    run_python,
    subclassed,
    vectors,
)

pytestmark = pytest.mark.core


def teachers():
    return [convnet(6, seed=1), convnet(2, seed=2)]


def fresh():
    decay = keras.optimizers.schedules.ExponentialDecay(5.0, 1, 0.5)
    method = [kd.methods.ca_mkd(beta=decay), "fsp"]
    compiling = {"optimizer": keras.optimizers.Adam(0.01), "metrics": ["accuracy"]}
    return distiller(convnet(seed=3), teachers(), method, compiling=compiling)


@pytest.fixture(scope="module")
def three_epochs():
    model = fresh()
    fit(model, *images(), epochs=3)
    return model


def test_a_saved_distiller_trains_on_in_a_new_process(tmp_path, three_epochs):
    model = fresh()
    fit(model, *images(), epochs=2)
    model.save(tmp_path / "saved.keras")
    code = """
import sys, keras, keras_kd
from tests.helpers import convnet, fit, images
model = keras.saving.load_model(sys.argv[1] + "/saved.keras", safe_mode=True)
model.attach_teachers([convnet(6, seed=1), convnet(2, seed=2)])
fit(model, *images())
model.save(sys.argv[1] + "/later.keras")
"""
    run_python(code, tmp_path)
    later = keras.saving.load_model(tmp_path / "later.keras")
    assert_same_weights(later, three_epochs)
    for ours, theirs in zip(
        later.optimizer.variables, three_epochs.optimizer.variables, strict=True
    ):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-3, atol=1e-5)


def test_a_checkpoint_resumes_with_adapters_and_optimizer(tmp_path, three_epochs):
    path = tmp_path / "last.weights.h5"
    fit(
        fresh(),
        *images(),
        epochs=2,
        callbacks=[callbacks.ModelCheckpoint(path, save_weights_only=True)],
    )
    resumed = fresh()
    resumed.load_weights(path)
    fit(resumed, *images())
    assert_same_weights(resumed, three_epochs)


def test_backup_and_restore_resumes_an_interrupted_run(tmp_path, three_epochs):
    def crash(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        crashing = [callbacks.BackupAndRestore(tmp_path), callbacks.LambdaCallback(crash)]
        fit(fresh(), *images(), epochs=3, callbacks=crashing)
    resumed = fresh()
    history = resumed.fit(
        *images(),
        epochs=3,
        shuffle=False,
        verbose=0,
        callbacks=[callbacks.BackupAndRestore(tmp_path)],
    )
    assert history.epoch == [2]
    assert_same_weights(resumed, three_epochs)


def test_saved_files_do_not_grow_with_the_teacher(tmp_path):
    sizes = []
    for index, width in enumerate((8, 800)):
        teacher = keras.Sequential([mlp(4, width=width), mlp()])
        model = distiller(mlp(), teacher)
        paths = [tmp_path / f"{index}.keras", tmp_path / f"{index}.weights.h5"]
        saving = [callbacks.ModelCheckpoint(p, save_weights_only=p.suffix == ".h5") for p in paths]
        fit(model, *vectors(), callbacks=saving)
        sizes.append([path.stat().st_size for path in paths])
    np.testing.assert_allclose(*sizes, atol=100)


def test_a_loaded_distiller_predicts_and_knows_its_teachers(tmp_path, three_epochs):
    three_epochs.save(tmp_path / "saved.keras")
    loaded, (x, y) = keras.saving.load_model(tmp_path / "saved.keras"), images()
    np.testing.assert_allclose(loaded.predict(x, verbose=0), three_epochs.student(x), atol=1e-5)
    assert loaded.evaluate(x, y, verbose=0) == pytest.approx(three_epochs.evaluate(x, y, verbose=0))
    with pytest.raises(ValueError, match="call `attach_teachers"):
        fit(loaded, x, y)
    first, second = teachers()
    for wrong, message in [
        ([second, first], "another fingerprint"),
        ([first], r"made with, \['teacher_0', 'teacher_1'\]"),
        ([kd.Teacher(first, preprocess=abs), second], "must have the `preprocess`"),
        ([kd.Teacher(first, features="stem"), second], "must have the `output` and `features`"),
    ]:
        with pytest.raises(ValueError, match=message):
            loaded.attach_teachers(wrong)


def test_a_subclassed_student_is_saved_and_resumed(tmp_path):
    teacher = convnet()
    model = distiller(subclassed(), teacher, "kd")
    with pytest.raises(ValueError, match=r"`prepare\(x\)` or `fit` must be called before `save`"):
        model.save(tmp_path / "early.keras")
    fit(model, *images())
    model.save(tmp_path / "saved.keras")
    loaded = keras.saving.load_model(tmp_path / "saved.keras")
    loaded.attach_teachers(teacher)
    assert fit(loaded, *images()) == pytest.approx(fit(model, *images()))


def test_a_newer_format_is_refused(tmp_path, three_epochs):
    three_epochs.save(tmp_path / "old.keras")
    with (
        zipfile.ZipFile(tmp_path / "old.keras") as old,
        zipfile.ZipFile(tmp_path / "new.keras", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b'"format_version": 1', b'"format_version": 2')
            )
    with pytest.raises(ValueError, match="format version 2.*Upgrade"):
        keras.saving.load_model(tmp_path / "new.keras")
