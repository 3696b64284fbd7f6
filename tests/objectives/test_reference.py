"""The objectives against the values and gradients of the published implementations."""

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose

import keras_kd as kd
from keras_kd.graph.heads import Head, Scores
from keras_kd.graph.layout import Layout, Tap
from keras_kd.objectives import Context
from keras_kd.tasks.multi_class import MultiClass
from keras_kd.tasks.target import Target
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.teachers.signals import MapStatistics, map_key, output_key
from tests.helpers import reference, value_and_gradient

pytestmark = [pytest.mark.core, pytest.mark.parametrize("case", ["a", "b"])]
CLOSE = {"rtol": 2e-4, "atol": 2e-6}
TO_THE_SOLVERS_TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}


class Fixture:
    """Teachers that are only a head, with the reference's maps and logits as their signals."""

    def __init__(self, case, teachers=None):
        self.data = data = reference(case)
        self.output = Tap(0, "logits", data["student_logits"].shape[1:])
        self.teachers, self.signals = {}, {}
        for k, logits in enumerate(data["teacher_logits"][:teachers]):
            prefix = f"ca_features.teacher_{k}."
            maps = keras.Input(data[prefix + "map"].shape[1:])
            head = layers.Dense(self.output.channels)
            pooled = layers.GlobalAveragePooling2D()(layers.Identity(name="map")(maps))
            teacher = kd.Teacher(keras.Model(maps, head(pooled)), features="map")
            head.set_weights([data[prefix + "head_kernel"], data[prefix + "head_bias"]])
            frozen = FrozenTeacher(
                str(k), teacher, None, [self.output], reads_outputs=True, reads_maps=True
            )
            layout = frozen.layout
            values = {
                output_key(layout.outputs[0]): logits,
                map_key(layout.taps[0]): data[prefix + "map"],
            }
            self.teachers[str(k)] = layout
            self.signals[str(k)] = frozen.signals(keras.tree.map_structure(keras.ops.array, values))

    def attach(self, objective):
        tap = Tap(0, "map", self.data["ca_features.student_map"].shape[1:])
        objective.attach(Layout((self.output,), (tap,), True), self.teachers)
        return objective

    def context(self, logits, student_map=None):
        scores = Scores(Head(None, "linear", True), keras.ops.convert_to_tensor(logits))
        target = Target.of(MultiClass(self.output), scores, keras.ops.array(self.data["labels"]))
        return Context([target], [1.0], {0: student_map}, self.signals, step=0, training=True)


@pytest.mark.parametrize(
    ("key", "method", "teachers"),
    [
        ("average", "kd", None),
        ("ca_logits", "ca_mkd", None),
        ("entropy", "ebkd", None),
        ("aekd", "aekd", None),
        ("dkd", "dkd", 1),
        ("dist", "dist", 1),
        ("standardized", "standardized", 1),
    ],
)
def test_logit_term_matches_the_published_one(case, key, method, teachers):
    fixture = Fixture(case, teachers)
    objective = fixture.attach(kd.methods.resolve(method)[0])
    loss, (gradient,) = value_and_gradient(
        lambda logits: objective.compute(fixture.context(logits)).loss,
        fixture.data["student_logits"],
    )
    close = TO_THE_SOLVERS_TOLERANCE if key == "aekd" else CLOSE
    assert_allclose(loss, fixture.data[f"{key}.loss"], **close)
    assert_allclose(gradient, fixture.data[f"{key}.grad"], **close)


@pytest.mark.parametrize(
    ("key", "name"), [("ca_logits", "confidence"), ("entropy", "entropy"), ("aekd", "gradient")]
)
def test_weights_match_the_published_ones(case, key, name):
    data = reference(case)
    weights = kd.weighting.get(name)(data["teacher_logits"], data["labels"], data["student_logits"])
    expected = data[f"{key}.weights"].reshape(len(weights), -1) * np.ones(weights.shape)
    assert_allclose(weights, expected, **TO_THE_SOLVERS_TOLERANCE if key == "aekd" else CLOSE)


def test_feature_term_matches_the_published_one(case):
    fixture = Fixture(case)
    data = fixture.data
    objective = fixture.attach(kd.objectives.Features(normalize=False))
    for k, adapter in enumerate(objective.adapters):
        adapter.kernel.assign(data[f"ca_features.teacher_{k}.adapter_kernel"][0, 0])
    unused = MapStatistics(123.0, is_signed=False)
    objective.calibrate({k: {keys[0]: unused} for k, keys in objective.needs.items()}, 1.0)

    def term(student_map):
        return objective.compute(fixture.context(data["student_logits"], student_map))

    student_map = data["ca_features.student_map"]
    loss, (gradient,) = value_and_gradient(lambda x: term(x).loss, student_map)
    assert_allclose(loss, data["ca_features.loss"], **CLOSE)
    assert_allclose(gradient, data["ca_features.grad"], **CLOSE)
    assert_allclose(
        term(keras.ops.array(student_map)).trust[0], data["ca_features.weights"], **CLOSE
    )


def reference_maps(data):
    count = sum(key.startswith("student_map_") for key in data)
    return ([data[f"{who}_map_{i}"] for i in range(count)] for who in ("teacher", "student"))


@pytest.mark.parametrize(
    ("key", "function"),
    [
        ("fsp", kd.losses.FSP()),
        ("attention", lambda teacher, student: sum(map(kd.losses.Attention(), teacher, student))),
    ],
)
def test_a_loss_on_all_the_maps_matches_the_published_one(case, key, function):
    teacher, student = reference_maps(data := reference(case))
    loss, gradients = value_and_gradient(lambda *maps: function(teacher, list(maps)), *student)
    assert_allclose(loss, data[f"{key}.loss"], **CLOSE)
    for i, gradient in enumerate(gradients):
        assert_allclose(gradient, data[f"{key}.grad_{i}"], **CLOSE)


@pytest.mark.parametrize(
    ("key", "function"), [("similarity", kd.losses.Similarity()), ("rkd", kd.losses.RKD())]
)
def test_a_loss_across_the_batch_matches_the_published_one(case, key, function):
    teacher, student = reference_maps(data := reference(case))
    loss, (gradient,) = value_and_gradient(lambda x: function(teacher[-1], x), student[-1])
    assert_allclose(loss, data[f"{key}.loss"], **CLOSE)
    assert_allclose(gradient, data[f"{key}.grad"], **CLOSE)
