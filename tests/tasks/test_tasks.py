import keras
import numpy as np
import pytest
from keras import layers

import keras_kd as kd
from tests.helpers import (
    constant,
    convnet,
    distiller,
    first_logs,
    fit,
    images,
    mlp,
    traced,
    vectors,
)

pytestmark = pytest.mark.core
X = np.zeros((1, 1), "float32")


def logit(probabilities):
    return np.log(np.divide(probabilities, np.subtract(1, probabilities)))


def segmenter(size=4, stride=1, seed=None):
    if seed is not None:
        keras.utils.set_random_seed(seed)
    hidden = [
        layers.Conv2D(5, 1, strides=stride, activation="relu"),
        layers.Conv2D(6, 1, activation="relu"),
    ]
    return keras.Sequential([keras.Input((size, size, 3)), *hidden, layers.Conv2D(3, 1)])


def test_a_softmax_teacher_is_softened_through_its_logits():
    student = constant([0.0, 0, 0])
    model = distiller(student, constant([8.0, 2, 0], "softmax"), "kd", rate=1.0, label_weight=0)
    assert fit(model, X, np.array([0]))["logit_loss"] == pytest.approx(5.55, abs=0.005)
    # The gradient is T * (softened student - target).
    target = student.get_weights()[1] / 4 + 1 / 3
    np.testing.assert_allclose(target, [0.74, 0.16, 0.10], atol=0.006)


def test_one_sigmoid_unit_gives_a_positive_loss():
    logs = first_logs(
        constant([-5.0], "sigmoid"), constant([5.0], "sigmoid"), X, np.array([1]), method="kd"
    )
    assert logs["logit_loss"] == pytest.approx(16 * 1.25 * np.tanh(0.625), rel=1e-4)
    assert logs["label_loss"] == pytest.approx(5.0067, abs=1e-3)


def test_a_multi_label_loss_is_least_where_the_student_matches():
    teacher, y = constant(logit([0.9, 0.9, 0.1]), "sigmoid"), np.array([[1, 1, 0]])
    losses = [
        first_logs(constant(logit(p), "sigmoid"), teacher, X, y, method="kd")["logit_loss"]
        for p in ([0.9, 0.9, 0.1], [0.99, 0.99, 0.55], [0.5, 0.5, 0.5])
    ]
    assert 0 <= losses[0] < 1e-5
    assert min(losses[1:]) > 0.1


def test_every_form_of_a_label_gives_the_same_step():
    def logs(y):
        teachers = [constant([1.0, 0, 2]), constant([3.0, 0, -1])]
        method = kd.methods.ca_mkd(beta=0)
        return first_logs(constant([0.0, 1, 0], "softmax"), teachers, X, np.array(y), method=method)

    assert logs([[2]]) == pytest.approx(logs([2]))
    assert logs([[0, 0, 1]]) == pytest.approx(logs([2]))
    mixed = 0.7 * logs([0])["label_loss"] + 0.3 * logs([1])["label_loss"]
    assert logs([[0.7, 0.3, 0]])["label_loss"] == pytest.approx(mixed)


@pytest.mark.parametrize(
    ("units", "activation"), [(2, None), (2, "softmax"), (1, "sigmoid"), (1, None)]
)
def test_two_classes_are_finite_with_every_loss(units, activation):
    student, *teachers = (convnet(width, units, activation=activation) for width in (2, 3, 4))
    logs = first_logs(student, teachers, *images(classes=2), method=["ca_mkd", "kd", "fsp"])
    assert {"logit_loss", "logit_2_loss", "feature_loss", "fsp_loss"} < set(logs)
    assert all(np.isfinite(value) and value > 0 for value in logs.values())


def test_regression_compares_outputs_by_their_squared_error():
    logs = first_logs(constant([1.0]), constant([3.0]), X, np.array([2.5]), method="kd", loss="mse")
    assert logs["logit_loss"] == pytest.approx(4)
    assert logs["label_loss"] == pytest.approx(2.25)


@pytest.mark.parametrize(
    ("right", "wrong", "y", "loss"),
    [
        ([5.0, 0], [0, 5.0], [0], None),
        ([5.0], [-5.0], [1], keras.losses.BinaryCrossentropy(from_logits=True)),
        ([2.0], [9.0], [2.0], "mae"),
    ],
)
def test_the_right_teacher_gets_more_weight_in_every_task(right, wrong, y, loss):
    teachers = {"right": constant(right), "wrong": constant(wrong)}
    student = constant(np.zeros(len(right)))
    logs = first_logs(student, teachers, X, np.array(y), method=kd.objectives.Logits(), loss=loss)
    assert logs["right_weight"] > 0.99
    assert logs["right_weight"] + logs["wrong_weight"] == pytest.approx(1)


def test_pixels_are_distilled_and_weighted_one_by_one():
    x, y = images(2, 4)[0], np.random.default_rng(0).integers(0, 3, (2, 4, 4))
    student, teachers = segmenter(), [segmenter(), segmenter()]
    ours, theirs = np.asarray(student(x)), np.stack([teacher(x) for teacher in teachers])
    weights = np.asarray(kd.weighting.Confidence()(theirs.reshape(2, -1, 3), y.ravel()))
    errors = [np.ravel(kd.losses.SoftTargets(reduction=None)(z, ours)) for z in theirs]
    logs = first_logs(student, teachers, x, y)
    assert logs["logit_loss"] == pytest.approx((weights * errors).sum(axis=0).mean(), rel=1e-3)


def test_a_teachers_coarser_pixels_are_resized():
    x, y = images(2, 4)[0], np.zeros((2, 4, 4), int)
    logs = first_logs(segmenter(), [segmenter(stride=2), segmenter(size=8)], x, y)
    assert logs["logit_loss"] > 0
    assert logs["feature_loss"] > 0


def test_ignored_pixels_count_in_no_term_and_no_weight():
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255)
    teachers, x = [segmenter(), segmenter()], images(2, 4)[0]
    y = np.random.default_rng(0).integers(0, 3, (2, 4, 4))
    y[:, 2:] = 255
    changed = x.copy()
    changed[:, 2:] += 5
    method = kd.methods.ca_mkd(beta=0)
    before, after = (
        first_logs(segmenter(seed=1), teachers, data, y, method=method, loss=loss)
        for data in (x, changed)
    )
    assert after == pytest.approx(before)
    assert before["label_loss"] == pytest.approx(float(loss(y, segmenter(seed=1)(x))), rel=1e-5)

    student = segmenter()
    logs = first_logs(
        student, teachers, x, np.full_like(y, 255), method=["ca_mkd", "fsp"], loss=loss
    )
    assert set(logs.values()) == {0}
    assert all(np.isfinite(weight).all() for weight in student.get_weights())


def test_masked_steps_of_a_sequence_do_not_count():
    def tagger(seed):
        keras.utils.set_random_seed(seed)
        embedding = layers.Embedding(9, 4, mask_zero=True)
        return keras.Sequential([keras.Input((None,), dtype="int32"), embedding, layers.Dense(3)])

    short = first_logs(tagger(0), tagger(1), np.array([[1, 2]]), np.array([[0, 1]]), method="kd")
    padded = first_logs(
        tagger(0), tagger(1), np.array([[1, 2, 0]]), np.array([[0, 1, 2]]), method="kd"
    )
    assert padded == pytest.approx(short, rel=1e-3)


def test_unlabelled_samples_get_equal_weights_and_stay_out_of_the_label_loss_and_metrics():
    teachers = [constant([5.0, 0]), constant([0, 5.0])]
    model = distiller(
        constant([0.0, 1]), teachers, kd.objectives.Logits(), compiling={"metrics": ["accuracy"]}
    )
    logs = fit(model, np.zeros((2, 1)), np.array([1, -1]))
    assert logs["teacher_0_weight"] == pytest.approx((0.0067 + 0.5) / 2, abs=1e-3)
    assert logs["label_loss"] == pytest.approx(np.log(1 + np.exp(-1)))
    assert logs["accuracy"] == 1


def test_it_trains_with_no_labels_at_all():
    model = distiller(mlp(), [mlp(activation="softmax"), mlp()], rate=0.01, label_weight=0)
    with pytest.warns(UserWarning, match="taken for the logits of 3 classes"):
        history = model.fit(vectors()[0], epochs=8, verbose=0).history
    assert history["loss"][-1] < history["loss"][0]
    assert history["teacher_0_weight"][0] == 0.5


@pytest.mark.parametrize("bad", [3, -2, 0.5, np.nan])
def test_a_label_out_of_range_is_refused_before_the_first_step(bad):
    x, y = vectors(600)
    y = np.where(np.arange(600) == 301, bad, y)
    model = distiller(mlp(activation="softmax"), mlp())
    with pytest.raises(ValueError, match=f"classes from 0 to 2.*Received: {bad}"):
        fit(model, x, y)
    assert model.step.numpy() == 0


def test_a_label_out_of_range_is_refused_late_in_a_stream():
    x, y = vectors(64)
    stream = ((x, y + 5 * (index == 4)) for index in range(6))
    model = traced(mlp(), mlp(), compiling={"jit_compile": True, "steps_per_execution": 2})
    with pytest.raises(ValueError, match="classes from 0 to 2.*Received: 5"):
        fit(model, stream)


@pytest.mark.parametrize(
    ("student", "teacher", "y", "loss", "message"),
    [
        (None, None, None, None, "`x` must have labels"),
        (None, None, np.eye(8, 3), None, "must be given a `loss`"),
        (None, None, np.zeros(8), "sparse_categorical_crossentropy", r"from_logits=True"),
        ("softmax", None, np.zeros(8), "categorical_crossentropy", r"must have shape \(None, 3\)"),
        ("softmax", "sigmoid", np.zeros(8), None, "teacher_0 must do the student's task"),
        ("sigmoid", "softmax", np.eye(8, 3), None, "teacher_0 must do the student's task"),
        ("sigmoid", None, 2 * np.eye(8, 3), None, "from 0 to 1"),
        ("softmax", None, np.array(["cat"] * 8), None, "must be numbers"),
        (None, None, np.full((8, 3), np.inf), "mse", "must be finite"),
    ],
)
def test_labels_and_losses_that_do_not_fit_are_refused(student, teacher, y, loss, message):
    with pytest.raises(ValueError, match=message):
        first_logs(mlp(activation=student), mlp(activation=teacher), vectors()[0], y, loss=loss)


def test_a_temperature_is_refused_for_regression():
    with pytest.raises(ValueError, match="`temperature` must be left out for regression"):
        first_logs(mlp(1), mlp(1), *vectors(), method=kd.methods.kd(temperature=2), loss="mse")


def two_headed(names, kind, size):
    x = keras.Input((1,))
    heads = [constant(kind, "softmax")(x), constant([size])(x)]
    return keras.Model(x, dict(zip(names, heads, strict=True)))


def test_each_named_output_learns_from_the_teachers_output_of_that_name():
    student = two_headed(("kind", "size"), [0.0, 0, 0], 1.0)
    teacher = two_headed(("kind", "size"), [8.0, 2, 0], 3.0)
    compiling = {
        "loss": {"size": "mse"},
        "loss_weights": {"size": 2.0},
        "metrics": {"size": ["mae"]},
    }
    y = {"kind": np.array([0]), "size": np.array([4.0])}
    logs = fit(distiller(student, teacher, "kd", compiling=compiling), X, y)
    assert logs["logit_loss"] == pytest.approx(5.55 + 2 * 4, abs=0.005)
    assert logs["label_loss"] == pytest.approx(np.log(3) + 2 * 9)
    assert (logs["size_loss"], logs["size_mae"]) == (9, 3)


def test_outputs_with_other_names_must_be_paired():
    student = two_headed(("kind", "size"), [0.0, 0, 0], 1.0)
    teacher = two_headed(("z", "a"), [0.0, 0, 0], 3.0)
    with pytest.raises(ValueError, match=r"kd.Teacher\(model, output=\{'kind': name\}\)"):
        distiller(student, teacher, "kd")
    paired = kd.Teacher(teacher, output={"kind": "z", "size": "a"})
    logs = first_logs(
        student, paired, X, [np.array([0]), np.ones(1)], method="kd", loss=[None, "mse"]
    )
    assert logs["logit_loss"] == pytest.approx(4, abs=1e-4)
