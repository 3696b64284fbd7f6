"""The teachers' fast forms."""

import keras
import numpy as np
import pytest
from keras import layers

import keras_kd as kd
from keras_kd.teachers import precision
from tests.helpers import (
    ON_TENSORFLOW,
    assert_same_weights,
    convnet,
    distiller,
    fit,
    images,
    traced,
)

pytestmark = pytest.mark.core
INT8 = pytest.param("int8", marks=pytest.mark.tensorflow)


def teacher(seed=1):
    model = convnet(8, seed=seed)
    random = np.random.default_rng(seed)
    model.get_layer("norm").set_weights(list(random.uniform(0.5, 1, (4, 16))))
    return model


def with_inner_scaling(*scalings):
    """The layers before the first kernel always stay in float32, so these follow one."""
    inner = [layer for pair in scalings for layer in (layers.Rescaling(*pair), layers.LeakyReLU())]
    return convnet(front=[layers.Conv2D(3, 1), *inner])


@pytest.fixture
def timings(monkeypatch):
    """Stands in for the clock, so that no test depends on the hardware."""
    seconds = {"float32": 1.0, "bfloat16": 0.5, "float16": 2.0, "int8": 0.9}
    monkeypatch.setattr(precision, "_seconds", lambda form, x, runs=1: seconds[form.precision])
    return seconds


@pytest.mark.parametrize("name", ["bfloat16", "float16", INT8])
def test_a_lower_precision_teaches_nearly_as_float32_and_leaves_the_teachers_alone(name):
    teachers = [teacher(1), teacher(2)]
    before = [(model.get_weights(), model.to_json()) for model in teachers]
    exact, fast = (
        traced(convnet(seed=0), teachers, ["ca_mkd", "fsp"], rate=1e-3, teacher_precision=p)
        for p in ("float32", name)
    )
    fast.set_weights(exact.get_weights())
    expected, logs = (fit(model, *images(12), batch_size=5) for model in (exact, fast))
    assert logs != expected
    assert logs == pytest.approx(expected, rel=0.05)
    assert_same_weights(fast.student, exact.student, atol=2e-3)
    for model, (weights, config) in zip(teachers, before, strict=True):
        assert model.to_json() == config
        assert all(map(np.array_equal, model.get_weights(), weights))


@pytest.mark.parametrize("name", ["bfloat16", INT8])
def test_the_gradient_still_flows_through_the_teachers_heads(name):
    def step(through_head, name):
        teachers = [teacher(1), teacher(2)]
        for model in teachers:
            model.get_layer("head").kernel.assign(10 * model.get_layer("head").kernel)
        method = kd.objectives.Features(through_head=through_head, weight=1.0)
        model = distiller(convnet(seed=0), teachers, method, teacher_precision=name)
        fit(model, *images())
        return model.student.get_weights()[0]

    exact = step(True, "float32")
    assert np.abs(step(True, name) - exact).max() < np.abs(step(False, name) - exact).max() / 4


def test_auto_takes_the_fastest_says_so_and_keeps_it_when_resumed(tmp_path, timings, capsys):
    model = distiller(convnet(), teacher(), teacher_precision="auto")
    fit(model, *images(), verbose=2)
    said = capsys.readouterr().out
    assert "teacher_0 runs in bfloat16. Against float32: bfloat16 2.0x, float16 0.5x" in said
    assert ("int8 skipped" in said) != ON_TENSORFLOW
    model.save_weights(tmp_path / "last.weights.h5")

    timings["float16"] = 0.1
    resumed = distiller(convnet(), teacher(), teacher_precision="auto")
    resumed.load_weights(tmp_path / "last.weights.h5")
    assert fit(resumed, *images(), verbose=2) == pytest.approx(fit(model, *images()), rel=1e-6)
    assert "runs in" not in capsys.readouterr().out


def test_auto_keeps_float32_where_nothing_is_clearly_faster(timings, capsys):
    timings.update(bfloat16=0.95, int8=0.95)
    fit(distiller(convnet(), teacher(), teacher_precision="auto"), *images(), verbose=2)
    assert "teacher_0 runs in float32" in capsys.readouterr().out


def test_auto_passes_over_a_fast_form_that_disagrees(timings, capsys):
    # Eight bits of mantissa lose the image under this offset.
    fragile = with_inner_scaling((1.0, 1000.0), (1.0, -1000.0))
    fit(distiller(convnet(), fragile, teacher_precision="auto"), *images(), verbose=2)
    said = capsys.readouterr().out
    assert "runs in float32" in said
    assert "bfloat16 disagrees" in said


def test_a_form_that_fails_is_skipped_by_auto_and_an_error_by_name(timings, capsys):
    overflowing = with_inner_scaling((1e3, 0.0), (1e3, 0.0), (1e-6, 0.0))
    with pytest.raises(ValueError, match="teacher_0 can run in.*'float16'.*not finite"):
        fit(distiller(convnet(), overflowing, teacher_precision="float16"), *images())
    fit(distiller(convnet(), overflowing, teacher_precision="auto"), *images(), verbose=2)
    assert "float16 skipped" in capsys.readouterr().out


def test_left_out_a_teacher_follows_its_own_policy():
    keras.config.set_dtype_policy("mixed_bfloat16")
    half = teacher()
    keras.config.set_dtype_policy("float32")

    def loss(model, name):
        lesson = distiller(convnet(seed=0), model, "kd", teacher_precision=name)
        return fit(lesson, *images())["logit_loss"]

    assert loss(half, "float32") == pytest.approx(loss(teacher(), None), rel=1e-5)
    assert loss(half, None) != pytest.approx(loss(teacher(), None), rel=1e-5)


def test_new_weights_in_a_teacher_reach_its_private_copy():
    changing = teacher(1)
    model = traced(convnet(seed=0), changing, "kd", rate=0.0, teacher_precision="float32")
    fit(model, *images())
    changing.set_weights(teacher(2).get_weights())
    expected = fit(distiller(convnet(seed=0), teacher(2), "kd"), *images())
    assert fit(model, *images())["logit_loss"] == pytest.approx(expected["logit_loss"], rel=1e-4)
