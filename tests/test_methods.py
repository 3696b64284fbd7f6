"""Every loss, with every weighting."""

import itertools
import re
from unittest import mock

import keras
import numpy as np
import pytest

import keras_kd as kd
from keras_kd.objectives import Features, Logits
from keras_kd.tensors.backend import to_tensors
from keras_kd.training.lesson import Lesson
from tests.helpers import (
    ON_TENSORFLOW,
    constant,
    convnet,
    distiller,
    fit,
    images,
    mlp,
    traced,
    value_and_gradient,
    vectors,
)

LOSSES = ["kd", "standardized", "dkd", "dist", "fitnet", "attention", "similarity", "rkd", "fsp"]
WEIGHTINGS = [*kd.weighting.BY_NAME, [1, 2, 3]]


def teachers(**arguments):
    return [convnet(width, seed=width, norm=False, **arguments) for width in (3, 4, 5)]


def every_loss(weighting):
    return [kd.methods.BY_NAME[name](weighting=weighting) for name in LOSSES]


def terms(logs):
    return {name: value for name, value in logs.items() if name.endswith("_loss")}


def whole_program(model, batch):
    if ON_TENSORFLOW:
        import tensorflow as tf

        step = tf.function(model.train_step, jit_compile=True, autograph=False)
        return step.experimental_get_compiler_ir(to_tensors(batch))("hlo")
    import jax

    groups = [model.trainable_variables, model.non_trainable_variables]
    groups += [model.optimizer.variables, model.metrics_variables]
    return jax.jit(model.train_step).lower([[v.value for v in x] for x in groups], batch).as_text()


def assert_trains_under_xla(method):
    model = traced(convnet(), teachers(), method, {"jit_compile": True}, rate=1e-5)
    with mock.patch.object(Lesson, "run", autospec=True, side_effect=Lesson.run) as run:
        traces = []
        count = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: traces.append(run.call_count)
        )
        logs = fit(model, *images(), epochs=3, callbacks=[count])
    assert model.jit_compile
    assert 0 < traces[0] == traces[-1]
    program = whole_program(model, images())
    assert "convolution" in program
    assert not re.search("callback|outfeed|host_transfer", program)
    assert len(terms(logs)) == len(kd.methods.resolve(method)) + 1
    assert all(0 < value < np.inf for value in terms(logs).values())
    assert sum(logs[f"teacher_{k}_weight"] for k in range(3)) == pytest.approx(1, abs=1e-5)


@pytest.mark.core
def test_each_loss_and_each_weighting_trains_as_one_xla_program():
    pairs = zip([*LOSSES, "ca_mkd"], itertools.cycle(WEIGHTINGS))
    assert_trains_under_xla([kd.methods.BY_NAME[name](weighting=w) for name, w in pairs])


@pytest.mark.slow
@pytest.mark.parametrize("weighting", WEIGHTINGS, ids=str)
def test_every_loss_trains_with_every_weighting_under_xla(weighting):
    assert_trains_under_xla(every_loss(weighting))


@pytest.mark.parametrize(
    ("units", "activation", "weighting"),
    [(2, "softmax", "gradient"), (1, "sigmoid", "entropy")],
)
def test_two_classes_and_a_batch_of_one_are_finite_with_every_loss(units, activation, weighting):
    head = {"classes": units, "activation": activation}
    model = distiller(convnet(**head), teachers(**head)[:2], every_loss(weighting), rate=1e-5)
    assert np.isfinite(list(fit(model, *images(5, classes=2), batch_size=4).values())).all()
    assert all(np.isfinite(weights).all() for weights in model.get_weights())


def test_a_sample_without_weight_is_as_if_absent_from_losses_across_the_batch():
    method = [kd.methods.dist(weighting="gradient"), "similarity", "rkd"]
    model = distiller(convnet(norm=False), teachers(), method, rate=0.0)
    x, y = images()
    masked = fit(model, x, y, sample_weight=np.array([2.0] * 4 + [0.0] * 4))
    assert terms(masked) == pytest.approx(terms(fit(model, x[:4], y[:4])), rel=1e-3)


def test_a_student_equal_to_its_teacher_has_no_loss():
    method = [name for name in LOSSES if name not in ("fitnet", "fsp")]
    logs = fit(distiller(teachers()[0], teachers()[0], method), *images())
    assert max(abs(value) for name, value in terms(logs).items() if name != "label_loss") < 1e-4


@pytest.mark.parametrize("loss", ["StandardizedLogits", "DKD", "DIST", "Similarity", "RKD"])
@pytest.mark.parametrize("size", [0.0, 1e4])
def test_zero_and_extreme_values_keep_a_finite_gradient(loss, size):
    teacher = np.array([[8, 2, 0], [0, 3, 1], [1, 0, 5]], "float32")
    value, (gradient,) = value_and_gradient(
        lambda student: getattr(kd.losses, loss)()(teacher, student), size * teacher[::-1]
    )
    assert np.isfinite(value)
    assert np.abs(gradient).max() < 1e4


def test_dkd_takes_the_teachers_best_class_for_an_unlabelled_sample():
    model = distiller(constant([0.0, 1.0, 0.0]), constant([2.0, 0.0, 8.0]), "dkd", rate=0.0)
    unlabelled, best, other = (
        fit(model, np.ones((1, 1)), np.array([label]))["logit_loss"] for label in (-1, 2, 0)
    )
    assert unlabelled == best != other


def test_the_best_method_is_the_recipe_that_was_measured():
    measured = [kd.methods.dist(weight=4), Features(weighting="uniform", weight=15)]
    named, spelled = (
        fit(distiller(convnet(seed=0), teachers(), method), *images(), epochs=2)
        for method in ("best", measured)
    )
    assert named == pytest.approx(spelled, rel=1e-5)


def test_fixed_shares_are_logged():
    logs = fit(distiller(convnet(), teachers(), kd.methods.kd(weighting=[1, 0, 3])), *images())
    assert [logs[f"teacher_{k}_weight"] for k in range(3)] == [0.25, 0, 0.75]


@pytest.mark.parametrize(("depth", "widths"), [("middle", [8]), ("all", [4, 8])])
def test_the_depth_chooses_the_taps(depth, widths):
    objective = kd.MultiTeacherDistiller(convnet(2), convnet(4), Features(depth=depth)).objectives[
        0
    ]
    assert [adapter.kernel.shape[1] for adapter in objective.adapters] == widths


def test_every_method_survives_saving(tmp_path):
    method = [every_loss([1, 2, 3]), kd.methods.kd(weighting=kd.weighting.Gradient(cap=0.4))]
    model = distiller(convnet(), teachers(), method, rate=1e-5)
    fit(model, *images())
    model.save(tmp_path / "saved.keras")
    loaded = keras.saving.load_model(tmp_path / "saved.keras")
    loaded.attach_teachers(teachers())
    assert fit(loaded, *images()) == pytest.approx(fit(model, *images()), rel=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Logits(kd.losses.RKD()), "takes logits on both sides"),
        (lambda: Features(kd.losses.DKD()), "of two feature maps"),
        (lambda: Features(depth="midle"), "nearest are: 'middle'"),
        (lambda: kd.methods.kd(weighting=[1, 2]), "each of the 1 teachers"),
        (lambda: kd.methods.kd(weighting=[0]), "must not all be zero"),
        (lambda: "attention", "same axes of positions"),
    ],
)
def test_what_cannot_work_is_refused_at_construction(make, message):
    with pytest.raises(ValueError, match=message):
        kd.MultiTeacherDistiller(mlp(), mlp(), make())


@pytest.mark.parametrize("method", ["dkd", "ebkd", "aekd"])
def test_what_needs_classes_is_refused_for_a_regression(method):
    model = distiller(mlp(1), mlp(1), method, compiling={"loss": "mse"})
    with pytest.raises(ValueError, match="since the task is a regression"):
        fit(model, *vectors())
