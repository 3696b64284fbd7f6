import keras
import numpy as np
import pytest
from keras import layers

import keras_kd as kd
from keras_kd.objectives.adapter import Adapter
from keras_kd.objectives.flow import spread
from keras_kd.tensors.resize import resize
from tests.helpers import (
    assert_same_weights,
    convnet,
    distiller,
    first_logs,
    fit,
    images,
    mlp,
    vectors,
)

BOTH = ["ca_mkd", "fsp"]


@pytest.mark.core
def test_a_teacher_with_activations_300_times_larger_trains_the_same_student():
    students = []
    for gain in (1, 300):
        teacher = convnet(6, seed=1, norm=False)
        for name, factor in (("stem", gain), ("head", 1 / gain)):
            kernel = teacher.get_layer(name).kernel
            kernel.assign(kernel * factor)
        students.append(convnet(seed=2))
        fit(distiller(students[-1], teacher, BOTH, rate=0.01), *images(), epochs=3)
    assert_same_weights(*students)
    assert np.abs(students[0].get_weights()[0] - convnet(seed=2).get_weights()[0]).max() > 1e-3


def test_the_published_form_is_not_normalised_and_shows_in_the_first_log():
    teacher = convnet(6, norm=False)
    teacher.get_layer("stem").kernel.assign(teacher.get_layer("stem").kernel * 100)
    published = first_logs(convnet(), teacher, *images(), method=kd.methods.ca_mkd(normalize=False))
    default = first_logs(convnet(), teacher, *images())
    assert published["feature_loss"] > 100 * published["label_loss"]
    assert default["loss"] < 50 * default["label_loss"]


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_feature_term_follows_the_unit_of_a_regression(unit):
    student, teacher = mlp(1), mlp(1, width=9)
    for model in (student, teacher):
        model.get_layer("head").kernel.assign(model.get_layer("head").kernel * unit)
    x = vectors(32)[0]
    logs = first_logs(student, teacher, x, unit * x[:, 0], loss="mse")
    assert 0.01 < logs["feature_loss"] / logs["label_loss"] < 3


@pytest.mark.core
def test_the_order_of_the_teachers_does_not_matter():
    teachers = [convnet(4, seed=1), convnet(6, size=12, seed=2), convnet(2, size=6, seed=3)]
    students = [convnet(seed=4), convnet(seed=4)]
    for student, ordered in zip(students, (teachers, teachers[::-1]), strict=True):
        fit(distiller(student, ordered, BOTH, rate=0.01), *images(), epochs=2)
    assert_same_weights(*students)


def test_a_copy_of_the_teacher_has_no_logit_loss_and_no_fsp_loss():
    method = ["kd", kd.methods.fsp(normalize=False)]
    logs = first_logs(
        convnet(seed=1, norm=False), convnet(seed=1, norm=False), *images(), method=method
    )
    assert logs["logit_loss"] == pytest.approx(0, abs=1e-5)
    assert logs["fsp_loss"] == pytest.approx(0, abs=1e-10)


def test_the_loss_is_the_sum_of_the_logged_terms_times_their_coefficients():
    method = [kd.methods.ca_mkd(alpha=2, beta=3), kd.methods.fsp(weight=5)]
    logs = fit(distiller(convnet(), [convnet(6), convnet(2)], method, label_weight=0.5), *images())
    terms = {"label_loss": 0.5, "logit_loss": 2, "feature_loss": 3, "fsp_loss": 5}
    assert logs["loss"] == pytest.approx(sum(logs[name] * w for name, w in terms.items()), rel=1e-5)


def test_fsp_stage_one_needs_no_labels_and_no_shared_classes():
    student, (x, y) = convnet(), images()
    adam = {"optimizer": keras.optimizers.Adam(0.03)}
    stage_one = distiller(student, convnet(7, classes=11), "fsp", compiling=adam, label_weight=0)
    history = stage_one.fit(x, epochs=10, validation_data=(x,), verbose=0).history
    assert history["fsp_loss"][-1] < 0.8 * history["fsp_loss"][0]
    weight = float(stage_one.objectives[0].weight)
    assert history["val_loss"][-1] == pytest.approx(weight * history["val_fsp_loss"][-1])

    student.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    assert np.isfinite(fit(student, x, y)["loss"])


def test_unequal_numbers_of_taps_keep_the_first_the_last_and_even_gaps():
    assert spread("abcde", 3) == list("ace")
    assert spread("abcd", 2) == list("ad")


@pytest.mark.parametrize("sizes", [(8, 8), (2, 7), (3, 3)])
def test_the_adapter_normalises_as_if_it_had_resized_first(sizes):
    x = keras.ops.array(np.random.default_rng(0).normal(3, 1, (5, 4, 4, 6)).astype("float32"))
    adapter = Adapter(6, 3, "adapter")
    projected = np.asarray(resize(x, sizes)) @ adapter.kernel.numpy()
    mean, variance = projected.mean((0, 1, 2)), projected.var((0, 1, 2))
    expected = np.maximum((projected - mean) / np.sqrt(variance + 1e-5), 0)
    np.testing.assert_allclose(adapter.adapt(x, sizes, training=True), expected, atol=1e-4)
    np.testing.assert_allclose(adapter.moving_mean.numpy(), 0.1 * mean, atol=1e-5)


def test_the_adapter_has_no_relu_for_a_teacher_with_signed_features():
    signed = keras.Sequential(
        [keras.Input((8, 8, 3)), layers.Conv2D(4, 3), layers.GlobalMaxPooling2D(), layers.Dense(3)]
    )
    model = distiller(convnet(), [signed, convnet()])
    fit(model, *images())
    x = keras.ops.array(np.random.default_rng(0).normal(size=(4, 4, 4, 8)).astype("float32"))
    lowest = [
        float(np.min(a.adapt(x, (4, 4), training=True))) for a in model.objectives[1].adapters
    ]
    assert lowest[0] < -1
    assert lowest[1] == 0


def test_judging_by_the_logits_differs_from_judging_through_the_heads():
    teachers = [convnet(6), convnet(2)]
    methods = [kd.objectives.Features(through_head=flag) for flag in (True, False)] + ["ca_mkd"]
    logs = [first_logs(convnet(seed=1), teachers, *images(), method=method) for method in methods]
    through_heads, by_logits, logit_term = (entry["teacher_0_weight"] for entry in logs)
    assert by_logits == pytest.approx(logit_term)
    assert through_heads != pytest.approx(logit_term, abs=1e-4)


def test_one_objective_can_serve_two_distillers():
    objective = kd.objectives.Features(weight=7.0)
    first, second = (distiller(convnet(width), convnet(6), objective) for width in (2, 4))
    assert first.objectives[0] is objective
    assert float(second.objectives[0].weight) == 7
    assert [m.objectives[0].adapters[0].kernel.shape[0] for m in (first, second)] == [4, 8]
