"""`distiller.check`, on a teacher that names the brightest colour."""

import re

import keras
import numpy as np
import pytest
from keras import layers

import keras_kd as kd
from tests.helpers import constant, convnet, distiller, fit

LABELS = np.arange(150) % 3
PIXELS = np.random.default_rng(0).uniform(0, 60, (150, 8, 8, 3)).astype("float32")
PIXELS += 150 * np.eye(3, dtype="float32")[LABELS, None, None]


def colour_teacher(mean=0.0, deviation=1.0, order=(0, 1, 2)):
    """Only right for pixels scaled as `(x - mean) / deviation`: it looks for a narrow band."""
    centre = ((180 - np.array(mean)) / deviation * np.ones(3)).astype("float32")
    sharpness = (np.array(deviation) * np.ones(3) / 30).astype("float32")
    model = keras.Sequential(
        [
            keras.Input((8, 8, 3)),
            layers.GlobalAveragePooling2D(),
            layers.Lambda(lambda x: keras.ops.relu(1 - keras.ops.abs(x - centre) * sharpness)),
            layers.Dense(3, use_bias=False),
        ]
    )
    model.set_weights([5 * np.eye(3)[list(order)]])
    return model


def check(teachers, *data):
    model = kd.MultiTeacherDistiller(convnet(), teachers, "kd")
    return model.check(*(data or (PIXELS, LABELS)), verbose=0)


def test_it_reports_each_teacher_the_ensemble_and_their_disagreement(capsys):
    teachers = {
        "a": colour_teacher(),
        "b": colour_teacher(),
        "odd": colour_teacher(order=(1, 0, 2)),
    }
    report = kd.MultiTeacherDistiller(convnet(), teachers, "kd").check((PIXELS, LABELS))
    assert [t.score for t in report.teachers.values()] == pytest.approx([1, 1, 1 / 3])
    assert (report.ensemble, report.disagreement) == pytest.approx((1, 2 / 3))
    assert report.teachers["a"].cause is None
    assert re.search(r"odd +\| 33.3% .* at chance", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("name", "mean", "deviation"),
    [
        ("0-1", 0, 255),
        ("-1 to 1", 127.5, 127.5),
        ("ImageNet mean and deviation", [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
    ],
)
def test_it_names_the_scaling_and_its_advice_works(name, mean, deviation):
    teacher = colour_teacher(mean, deviation)
    result = check(teacher).teachers["teacher_0"]
    assert result.is_at_chance
    assert f"scaled as {name}." in result.cause
    advice = re.search("`(.*)`", result.cause)[1]
    fixed = eval(advice, {"kd": kd, "keras": keras, "model": teacher})
    assert check(fixed).teachers["teacher_0"].score == 1


def test_it_finds_that_a_teacher_wants_bytes():
    report = check(colour_teacher(), PIXELS / 255, LABELS)
    assert "scaled as 0-255" in report.teachers["teacher_0"].cause


@pytest.mark.core
def test_it_finds_bgr():
    report = check(colour_teacher(0, 255, order=(2, 1, 0)))
    assert "scaled as 0-1, in BGR order" in report.teachers["teacher_0"].cause


def test_it_finds_another_class_order():
    report = check(colour_teacher(order=(1, 2, 0)))
    assert "another class order: its 0 is your 2, its 1" in report.teachers["teacher_0"].cause


def test_a_useless_teacher_is_reported_and_still_accepted_by_fit():
    useless = colour_teacher()
    useless.set_weights([np.zeros((3, 3))])
    model = distiller(convnet(), [colour_teacher(), useless], "ca_mkd", rate=1e-4)
    assert "no usual cause" in model.check(PIXELS, LABELS, verbose=0).teachers["teacher_1"].cause
    logs = fit(model, PIXELS, LABELS, batch_size=150)
    assert logs["teacher_0_weight"] > logs["teacher_1_weight"]


@pytest.mark.tensorflow
def test_a_dataset_sorted_by_class_is_sampled_all_over():
    import tensorflow as tf

    order = np.argsort(LABELS)
    dataset = tf.data.Dataset.from_tensor_slices((PIXELS[order], LABELS[order])).batch(5)
    model = kd.MultiTeacherDistiller(convnet(), colour_teacher(order=(0, 2, 1)), "kd")
    report = model.check(dataset, samples=30, verbose=0)
    assert (report.samples, report.ensemble) == pytest.approx((30, 1 / 3))


def test_a_regression_is_scored_by_its_squared_error():
    teachers = [constant([3.0]), constant([1.0])]
    model = distiller(constant([0.0]), teachers, "kd", compiling={"loss": "mse"})
    report = model.check(np.ones((4, 1)), np.ones((4, 1)), verbose=0)
    assert report.metric == "mean squared error"
    assert [*(t.score for t in report.teachers.values()), report.ensemble] == [4, 0, 1]


def test_it_needs_labels():
    with pytest.raises(ValueError, match="`check` must be given labels"):
        check(colour_teacher(), PIXELS)
