import json

import keras
import numpy as np
import pytest
from keras import layers

import keras_kd as kd
from tests.helpers import (
    ON_TENSORFLOW,
    assert_same_weights,
    convnet,
    distiller,
    first_logs,
    fit,
    images,
    mlp,
    run_python,
    traced,
    vectors,
)

pytestmark = pytest.mark.core
FROM_LOGITS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_any_number_of_teachers_is_logged_by_position(count):
    teachers = [convnet(3 + k, classes=7, size=8 + 2 * k) for k in range(count)]
    logs = first_logs(convnet(classes=7), teachers, *images(5, classes=7))
    weights = [logs.pop(f"teacher_{k}_weight") for k in range(count)]
    assert sum(weights) == pytest.approx(1)
    assert set(logs) == {"loss", "label_loss", "logit_loss", "feature_loss"}


def test_with_every_weight_at_zero_it_is_a_plain_fit():
    teachers = [convnet(6), convnet(2)]
    method = [kd.objectives.Logits(weight=0), kd.objectives.Features(weight=0), kd.methods.fsp(0)]
    students = []
    for is_distilled in (False, True):
        keras.utils.set_random_seed(3)
        student = convnet(front=[layers.RandomFlip(), layers.Dropout(0.2)])
        model = kd.MultiTeacherDistiller(student, teachers, method) if is_distilled else student
        model.compile(keras.optimizers.SGD(0.1, 0.9), FROM_LOGITS)
        # On JAX, a plain model's `fit` spends one shuffle on building itself.
        model.fit(*images(20), batch_size=8, epochs=2, shuffle=ON_TENSORFLOW, verbose=0)
        students.append(student)
    assert_same_weights(*students)


def test_teachers_never_change():
    teacher = convnet(6, front=[layers.Dropout(0.5)])
    teacher.get_layer("stem").trainable = False
    before = [variable.numpy().copy() for variable in teacher.variables]
    fit(distiller(convnet(), teacher, ["ca_mkd", "fsp"]), *images(), epochs=2)
    for expected, variable in zip(before, teacher.variables, strict=True):
        np.testing.assert_array_equal(variable.numpy(), expected)
    assert [layer.name for layer in teacher.layers if not layer.trainable] == ["stem"]


def test_the_student_runs_once_in_a_step():
    norm = layers.BatchNormalization(momentum=0.5)
    first_logs(
        convnet(front=[norm]),
        convnet(),
        np.ones((4, 8, 8, 3)),
        np.zeros(4),
        method=["ca_mkd", "fsp"],
    )
    np.testing.assert_allclose(norm.moving_mean.numpy(), 0.5)


def test_a_shared_layer_is_refused_unless_it_is_frozen():
    shared = layers.Conv2D(3, 1, name="shared_stem")
    student, teacher = convnet(front=[shared]), convnet(front=[shared])
    with pytest.raises(ValueError, match="shared layer 'shared_stem'"):
        kd.MultiTeacherDistiller(student, teacher)
    shared.trainable = False
    model = traced(student, teacher)
    assert np.isfinite(fit(model, *images())["loss"])
    shared.trainable = True
    with pytest.raises(ValueError, match="shared_stem"):
        fit(model, *images())


def test_evaluate_predict_and_call_run_the_student_alone():
    calls = []
    student, (x, y) = convnet(), images()
    teacher = kd.Teacher(convnet(), preprocess=lambda x: calls.append(1) or x)
    model = distiller(student, teacher, compiling={"metrics": ["accuracy"]})
    student.compile("sgd", FROM_LOGITS, metrics=["accuracy"])
    assert model.evaluate(x, y, verbose=0) == pytest.approx(student.evaluate(x, y, verbose=0))
    np.testing.assert_allclose(model.predict(x, verbose=0), student(x), atol=1e-6)
    np.testing.assert_allclose(model(x), student(x), atol=1e-6)
    assert not calls
    logs = fit(model, x, y, validation_data=(x, y))
    assert logs["val_loss"] == pytest.approx(student.evaluate(x, y, verbose=0)[0], rel=1e-5)


def test_summary_shows_what_was_chosen():
    lines = []
    teachers = {"[wide]": kd.Teacher(convnet(6), features=["stem"])}
    kd.MultiTeacherDistiller(convnet(), teachers).summary(print_fn=lines.append)
    for expected in ("[wide]", "stem 8x8x6", "last_map 4x4x8", "feature_loss", "confidence"):
        assert expected in lines[0]


def test_taps_are_sought_only_when_an_objective_needs_them(monkeypatch):
    monkeypatch.setattr("keras_kd.graph.extractor.find_taps", lambda *_: pytest.fail("sought"))
    assert "feature_loss" not in first_logs(convnet(), convnet(), *images(), method="kd")


def test_a_teacher_that_is_retrained_between_fits_is_used_as_it_now_is():
    teacher = convnet(6)
    model = traced(convnet(), teacher, "kd", rate=0.0)
    before = fit(model, *images())["logit_loss"]
    teacher.get_layer("norm").gamma.assign(np.full(12, 20.0))
    assert fit(model, *images())["logit_loss"] > 3 * before


def test_single_batches_train_and_test():
    model, (x, y) = (
        distiller(mlp(), mlp(), rate=0.01, compiling={"metrics": ["accuracy"]}),
        vectors(),
    )
    losses = [model.train_on_batch(x, y, return_dict=True)["loss"] for _ in range(3)]
    assert losses == sorted(losses, reverse=True)
    model.reset_metrics()
    assert model.test_on_batch(x, y) == pytest.approx(model.evaluate(x, y, verbose=0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"teachers": []}, "`teachers` must hold at least one model"),
        (lambda: {"teachers": ["resnet"]}, "must be a `keras.Model`.*'resnet'"),
        (lambda: {"teachers": convnet(classes=4)}, r"teacher_0 must have the student's 3 classes"),
        (lambda: {"method": "camkd"}, "nearest are: 'ca_mkd'"),
        (lambda: {"method": kd.objectives.Logits(weighting="confident")}, "are: 'confidence'"),
        (lambda: {"teachers": kd.Teacher(convnet(), features="lastmap")}, "are: 'last_map'"),
        (lambda: {"student_features": ["stm"]}, "`student_features`.*are: 'stem'"),
        (lambda: {"label_weight": -1}, "`label_weight` must be zero or a positive number"),
        (lambda: {"method": kd.methods.ca_mkd(beta=-1)}, "`beta` must be"),
        (lambda: {"method": kd.methods.fsp(pair_weights=[1, 2])}, "each of the 1 pairs"),
        (lambda: {"method": kd.objectives.Logits(keras.losses.KLDivergence())}, "takes logits"),
        (lambda: {"teacher_precision": "int4"}, "`teacher_precision`.*'int8'"),
    ],
)
def test_bad_arguments_are_refused_at_construction(arguments, message):
    with pytest.raises(ValueError, match=message):
        kd.MultiTeacherDistiller(**{"student": convnet(), "teachers": convnet()} | arguments())


XLA_RUN = """
import json, sys
import numpy as np
if sys.argv[1] == "jax":
    sys.modules["tensorflow"] = None
from tests.helpers import convnet, fit, images, traced

def run(jit_compile):
    models = [convnet(2), convnet(4, size=12), convnet(3, size=4)]
    random = np.random.default_rng(0)
    for model in models:
        model.set_weights([random.uniform(0.1 * (w.ndim == 1) - 0.3 * (w.ndim > 1), 0.4, w.shape)
                           for w in model.get_weights()])
    compiling = {"jit_compile": jit_compile}
    model = traced(models[0], models[1:], ["ca_mkd", "fsp"], compiling, rate=0.01)
    logs = fit(model, *images(), epochs=3)
    assert model.jit_compile == jit_compile
    weights = [float(x) for w in models[0].get_weights() for x in w.flat]
    return [logs[key] for key in sorted(logs)] + weights
"""


@pytest.mark.tensorflow
def test_xla_on_tensorflow_and_on_jax_without_tensorflow_equal_the_plain_graph(monkeypatch):
    on_jax = run_python(XLA_RUN + "print(json.dumps(run(True)))", "jax", KERAS_BACKEND="jax")
    monkeypatch.setattr("sys.argv", ["test", "tensorflow"])
    exec(XLA_RUN, scope := {})
    plain = scope["run"](False)
    np.testing.assert_allclose(scope["run"](True), plain, atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(json.loads(on_jax), plain, atol=1e-4, rtol=1e-4)
