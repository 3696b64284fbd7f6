"""Everything that `fit` and `compile` offer for the student alone."""

import keras
import numpy as np
import pytest
from keras import callbacks, layers

import keras_kd as kd
from keras_kd.training.lesson import Lesson
from tests.helpers import (
    assert_same_weights,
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
BOTH = ["ca_mkd", "fsp"]
TERMS = ("label_loss", "logit_loss", "feature_loss", "fsp_loss")


def seeded_mlp(seed):
    keras.utils.set_random_seed(seed)
    return mlp()


def test_sample_weights_apply_to_every_term():
    teachers = [convnet(6), convnet(2)]
    plain, doubled, silenced = (
        first_logs(convnet(seed=1), teachers, *images(), method=BOTH, sample_weight=weights)
        for weights in (None, np.full(8, 2.0), np.zeros(8))
    )
    for term in TERMS:
        assert doubled[term] == pytest.approx(2 * plain[term], rel=1e-5)
        assert silenced[term] == 0


def test_class_weights_equal_the_matching_sample_weights_and_can_change_between_fits():
    teachers, (x, y) = [convnet(6), convnet(2)], images()
    by_sample = first_logs(
        convnet(seed=1), teachers, x, y, method=BOTH, sample_weight=np.take([0, 3.0, 1], y)
    )
    model = traced(convnet(seed=1), teachers, BOTH, rate=0.0)
    assert fit(model, x, y, class_weight={0: 0, 1: 3}) == pytest.approx(by_sample, rel=1e-4)
    assert fit(model, x, y, class_weight={0: 0, 1: 0, 2: 0})["loss"] == 0
    with pytest.raises(ValueError, match="`class_weight` must be a dict whose keys are classes"):
        fit(model, x, y, class_weight={5: 1.0})


def test_regularisers_and_added_losses_are_in_the_loss():
    penalised = layers.Dense(4, kernel_regularizer=keras.regularizers.L2(0.5))
    twice = layers.ActivityRegularization(l1=0.25)
    x, y = vectors()
    inputs = keras.Input((4,))
    student = keras.Model(inputs, mlp()(twice(penalised(twice(inputs)))))
    student(x)
    expected = float(sum(student.losses))
    logs = fit(traced(student, mlp(), "kd"), x, y)
    assert expected > 1
    assert logs["loss"] - logs["label_loss"] - logs["logit_loss"] == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_moves_the_weights_as_float32_does(policy):
    moves = []
    for name in ("float32", policy):
        keras.config.set_dtype_policy(name)
        student, teachers = convnet(seed=1), [convnet(6, seed=2), convnet(2, seed=3)]
        before = np.concatenate([w.ravel() for w in student.get_weights()])
        model = traced(student, teachers, kd.methods.ca_mkd(beta=1) + kd.methods.fsp(0.1))
        fit(model, *images())
        moves.append(np.concatenate([w.ravel() for w in student.get_weights()]) - before)
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer) == (
        policy == "mixed_float16"
    )
    assert np.linalg.norm(moves[1] - moves[0]) < 0.15 * np.linalg.norm(moves[0])


def test_several_steps_in_one_execution_change_nothing():
    teacher, students = mlp(), [seeded_mlp(1), seeded_mlp(1)]
    for student, steps in zip(students, (1, 3), strict=True):
        model = traced(student, teacher, compiling={"steps_per_execution": steps}, rate=0.01)
        fit(model, *vectors(16), batch_size=4)
    assert_same_weights(*students)


def test_accumulated_gradients_equal_one_large_batch():
    teacher, students = mlp(), [seeded_mlp(1), seeded_mlp(1)]
    for student, steps in zip(students, (None, 2), strict=True):
        optimizer = keras.optimizers.SGD(0.1, gradient_accumulation_steps=steps)
        model = traced(student, teacher, "kd", {"optimizer": optimizer})
        fit(model, *vectors(), batch_size=8 // (steps or 1))
    assert_same_weights(*students)


def test_frozen_layers_of_the_student_stay_as_they_are():
    student = convnet(seed=1)
    student.get_layer("stem").trainable = student.get_layer("norm").trainable = False
    first_logs(student, convnet(6), *images(), method=BOTH)
    for name in ("stem", "norm"):
        assert_same_weights(student.get_layer(name), convnet(seed=1).get_layer(name), atol=0)
    assert np.any(
        student.get_layer("stage").kernel.numpy()
        != convnet(seed=1).get_layer("stage").kernel.numpy()
    )


def test_schedules_and_assignments_change_the_loss_with_no_retrace(monkeypatch):
    traces, run = [], Lesson.run
    monkeypatch.setattr(Lesson, "run", lambda *a, **k: traces.append(1) or run(*a, **k))
    steps = keras.optimizers.schedules.PiecewiseConstantDecay
    method = kd.methods.ca_mkd(beta=steps([0], [0.0, 5.0]), temperature=steps([1], [4.0, 1.0]))
    model = traced(mlp(), mlp(), method, rate=0.0)
    counts = []

    def after(epoch, logs):
        counts.append(len(traces))
        model.label_weight.assign(epoch + 2)

    h = model.fit(
        *vectors(), epochs=3, verbose=0, callbacks=[callbacks.LambdaCallback(on_epoch_end=after)]
    ).history
    for epoch, beta in enumerate((0, 5, 5)):
        terms = (
            (epoch + 1) * h["label_loss"][epoch]
            + h["logit_loss"][epoch]
            + beta * h["feature_loss"][epoch]
        )
        assert h["loss"][epoch] == pytest.approx(terms, rel=1e-5)
    assert h["logit_loss"][0] == pytest.approx(h["logit_loss"][1], rel=1e-4)
    assert h["logit_loss"][2] != pytest.approx(h["logit_loss"][1], rel=1e-3)
    assert counts[0] == counts[-1]


def test_early_stopping_and_a_falling_rate_follow_the_students_validation():
    x, y = vectors(12)
    model = traced(mlp(), mlp(), compiling={"metrics": ["accuracy"]}, rate=0.01)
    snapshots = []
    watching = [
        callbacks.LambdaCallback(
            on_epoch_end=lambda *_: snapshots.append(model.student.get_weights())
        ),
        callbacks.ReduceLROnPlateau(patience=1, min_delta=10, factor=0.5),
        callbacks.EarlyStopping(
            "val_accuracy", min_delta=10, patience=2, restore_best_weights=True
        ),
    ]
    history = model.fit(
        x, y, validation_split=0.25, epochs=9, callbacks=watching, verbose=0
    ).history
    assert history["learning_rate"] == pytest.approx([0.01, 0.01, 0.005])
    np.testing.assert_array_equal(model.student.get_weights()[0], snapshots[0][0])
    assert watching[-1].monitor_op(1, 0)


@pytest.mark.tensorflow
def test_tensorboard_gets_every_term(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    fit(
        traced(mlp(), mlp()),
        *vectors(),
        callbacks=[callbacks.TensorBoard(tmp_path, histogram_freq=1)],
    )
    tags = EventAccumulator(str(tmp_path / "train")).Reload().Tags()["tensors"]
    assert {"epoch_loss", "epoch_feature_loss", "epoch_teacher_0_weight"} < set(tags)


def test_metrics_equal_those_of_the_student_alone():
    x, y = vectors()[0], np.eye(8, 3)[::-1] + np.eye(8, 3)
    weights = np.arange(8.0)

    def compiling():
        metrics = [keras.metrics.AUC(name="auc"), keras.metrics.F1Score("macro", name="f1"), "mae"]
        return {"loss": "binary_crossentropy", "metrics": metrics, "weighted_metrics": ["mae"]}

    student = mlp(activation="sigmoid")
    model = traced(student, mlp(), compiling=compiling())
    student.compile("sgd", **compiling())
    ours, theirs = (
        m.evaluate(x, y, sample_weight=weights, verbose=0, return_dict=True)
        for m in (model, student)
    )
    assert ours == pytest.approx(theirs, rel=1e-5)


def test_mixed_training_labels_go_with_integer_validation_labels():
    x, y = vectors()
    model = distiller(
        mlp(activation="softmax"), mlp(), rate=0.0, compiling={"metrics": ["accuracy"]}
    )
    logs = fit(model, x, 0.7 * np.eye(3)[y] + 0.1, validation_data=(x, y))
    assert logs["accuracy"] == logs["val_accuracy"]
