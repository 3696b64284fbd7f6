import json
import shutil
from types import SimpleNamespace

import filelock
import keras
import numpy as np
import pytest

import keras_kd as kd
from keras_kd.teachers import precision
from keras_kd.teachers.store import precompute
from keras_kd.workflow import checkpoints, settings
from tests.workflow.helpers import arguments, colours, network, teacher

pytestmark = pytest.mark.tensorflow


def without_times(history):
    return [x for logs in history for key, x in sorted(logs.items()) if key != "seconds"]


@pytest.mark.parametrize("views", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_a_run_that_fills_the_disk_resumes_and_equals_an_unbroken_one(tmp_path, monkeypatch, views):
    unbroken = kd.distill(**arguments(tmp_path / "unbroken", views=views))
    given, write = arguments(tmp_path / "run", views=views), checkpoints.write_json
    epochs = []

    def fail_once(path, history):
        epochs.append(len(history))
        if epochs == [1, 2]:
            raise OSError(28, "No space left on device")
        write(path, history)

    monkeypatch.setattr(checkpoints, "write_json", fail_once)
    with pytest.raises(OSError, match="No space"):
        kd.distill(**given)
    with pytest.raises(FileExistsError, match="other `seed`, `epochs`"):
        kd.distill(**given | {"epochs": 4, "seed": 1})
    halved = [kd.Teacher(model, preprocess=lambda x: x / 2) for model in given["teachers"]]
    with pytest.raises(FileExistsError, match="other `teachers`"):
        kd.distill(**given | {"teachers": halved})
    resumed = kd.distill(**given)
    assert epochs == [1, 2, 2, 3]
    expected = without_times(unbroken.results["history"]["student"])
    assert without_times(resumed.results["history"]["student"]) == pytest.approx(expected, rel=1e-4)
    assert not (tmp_path / "run" / "keras_kd_work").exists()

    again = kd.distill(**arguments(tmp_path / "run", views=views))
    assert epochs == [1, 2, 2, 3]
    assert again.results == json.loads(json.dumps(resumed.results))
    np.testing.assert_array_equal(again.student.get_weights()[0], resumed.student.get_weights()[0])


def test_the_best_epoch_is_kept_and_a_truncated_checkpoint_costs_one_epoch(tmp_path):
    student = network()
    keeper = checkpoints.Checkpoints(tmp_path, student)
    keeper.set_model(student)
    for epoch, accuracy in enumerate([0.5, 0.7, 0.6]):
        student.set_weights([np.full_like(x, epoch) for x in student.get_weights()])
        keeper.on_epoch_end(epoch, {"val_accuracy": accuracy})
    checkpoints.Checkpoints(tmp_path, student).restore_best()
    assert student.get_weights()[0].max() == 1
    assert len(list(tmp_path.glob("*.h5"))) == 3

    last = tmp_path / "last_3.weights.h5"
    last.write_bytes(last.read_bytes()[:-100])
    assert len(checkpoints.Checkpoints(tmp_path, student).history) == 2
    (tmp_path / "best_2.weights.h5").write_bytes(b"")
    with pytest.raises(OSError, match="best_2.weights.h5 is damaged"):
        checkpoints.Checkpoints(tmp_path, student).restore_best()


def test_a_teacher_at_chance_stops_the_run_and_leaves_the_folder_free(tmp_path):
    given = arguments(tmp_path, teachers={"odd": teacher(order=(1, 2, 0))})
    with pytest.raises(ValueError, match="odd is at chance: it has another class order"):
        kd.distill(**given)
    with pytest.raises(FloatingPointError, match="epoch 1, at step .: .*logit_loss"):
        kd.distill(**given | {"allow_weak_teachers": True, "learning_rate": 1e30})


def test_other_files_and_other_processes_are_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(FileExistsError, match="report.html"):
        kd.distill(**arguments(tmp_path))
    lock = filelock.FileLock(tmp_path / "run" / "keras_kd_work" / "lock")
    with lock, pytest.raises(FileExistsError, match="in use"):
        kd.distill(**arguments(tmp_path / "run"))


def test_a_store_that_would_not_fit_gives_way_to_live_teachers(tmp_path, monkeypatch):
    monkeypatch.setattr(precompute, "free_bytes", lambda path: 1000)
    (x, y), given = colours(), arguments(tmp_path, epochs=5, augment=["cutmix"])
    y[:9] = -1
    results = kd.distill(**given | {"data": {"x": x, "y": y}}).results
    assert (results["views"], results["data"]["unlabelled"]) == (0, 9)
    assert results["student"]["accuracy"] > 0.6


def test_images_that_would_not_fit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(OSError, match="needs 11,520 bytes"):
        kd.distill(**arguments(tmp_path))


@pytest.mark.slow
def test_two_classes_may_have_one_sigmoid_output_and_the_teacher_be_a_saved_model(tmp_path):
    (x, y), wise = colours(), network(units=1, activation="sigmoid")
    wise.set_weights([np.eye(3)[None, None], np.zeros(3), np.array([[-9], [9], [0]]), np.zeros(1)])
    wise.export(tmp_path / "wise", verbose=False)
    changes = {
        "teachers": tmp_path / "wise",
        "student": "resnet8",
        "data": {"x": x[y < 2], "y": y[y < 2]},
    }
    changes |= {"baseline": True, "epochs": 12, "learning_rate": None}
    result = kd.distill(**arguments(tmp_path / "run", **changes))
    assert result.student.output_shape == (None, 1)
    assert result.results["teachers"]["wise"]["accuracy"] == 1
    assert result.results["files"]["saved_model"]["accuracy"] == 1
    assert result.results["history"]["baseline"][-1]["val_accuracy"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"student": "resnet9"}, "nearest are: 'resnet8'"),
        ({"student": "resnet8", "pretrained": True}, "`pretrained` needs"),
        ({"image_size": 16}, r"student's own, \(8, 8\)"),
        ({"classes": list("abcd")}, "teacher_0 must have an output for each of the 4 classes"),
        ({"preprocess": {"big": "0..1"}}, "nearest are: 'teacher_"),
        ({"augment": ["mixup", "cutmix"]}, "two ways"),
        ({"optimizer": "adam"}, "`optimizer` must be .* nearest are: 'adamw'"),
        ({"imports": "no_such_module"}, "`imports` must be importable"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        kd.distill(**arguments(tmp_path / "run", **change))
    assert not any(tmp_path.iterdir())


def test_a_file_that_holds_code_is_refused(tmp_path):
    keras.Sequential([teacher(), keras.layers.Lambda(lambda x: x)]).save(tmp_path / "code.keras")
    with pytest.raises(ValueError, match="cannot be loaded.*Lambda"):
        kd.distill(**arguments(tmp_path / "run", teachers=tmp_path / "code.keras"))


def test_the_command_knows_the_librarys_names():
    assert set(settings.METHODS) == set(kd.methods.BY_NAME)
    assert set(settings.PRECISIONS) == {"auto", *precision.PRECISIONS}
