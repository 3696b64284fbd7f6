"""Small models of each shape that users bring, as teachers and as students."""

import keras
import numpy as np
import pytest
from keras import layers

import keras_kd as kd
from tests.helpers import (
    convnet,
    distiller,
    first_logs,
    fit,
    images,
    mlp,
    subclassed,
    traced,
    vectors,
)

BOTH = ["ca_mkd", "fsp"]


def tap_names(model, teacher="teacher_0"):
    return [
        tap["name"]
        for tap in next(
            t for t in model.get_config()["teachers"]["teachers"] if t["name"] == teacher
        )["layout"]["taps"]
    ]


def soft_targets(teacher_logits, student_logits):
    return pytest.approx(
        float(kd.losses.SoftTargets()(teacher_logits, student_logits)), rel=2e-3, abs=2e-6
    )


def fine_tuned(pool=layers.GlobalAveragePooling2D):
    x = keras.Input((None, None, 3))
    stem = layers.Conv2D(4, 3, padding="same", activation="relu", name="stem")(x)
    down = layers.Conv2D(6, 3, strides=2, padding="same", name="down")(stem)
    block = layers.Conv2D(6, 3, padding="same")(layers.BatchNormalization()(down))
    backbone = keras.Model(x, layers.ReLU(name="end")(down + block), name="backbone")
    head = [
        layers.Dropout(0.3),
        layers.Dense(5, "relu"),
        layers.Dropout(0.3),
        layers.Dense(3, "softmax"),
    ]
    front = [keras.Input((8, 8, 3)), layers.RandomFlip(), layers.Rescaling(1 / 255)]
    return keras.Sequential([*front, backbone, pool(), *head], name="model")


def transformer(tokens):
    x = layers.LayerNormalization()(tokens + layers.MultiHeadAttention(1, 4)(tokens, tokens))
    return layers.LayerNormalization()(x + layers.Dense(x.shape[-1])(x))


def vision_transformer():
    x = keras.Input((14, 14, 3))
    tokens = layers.Reshape((49, 16))(layers.Conv2D(16, 2, strides=2)(x))
    with_class_token = keras.ops.concatenate([tokens[:, :1], tokens], axis=1)
    return keras.Model(x, layers.Dense(3)(transformer(with_class_token)[:, 0]))


def mobile_head():
    head = [layers.GlobalAveragePooling2D(keepdims=True), layers.Conv2D(5, 1), layers.Conv2D(3, 1)]
    body = [layers.Conv2D(4, 3), layers.DepthwiseConv2D(3, 2, activation="hard_swish")]
    return keras.Sequential(
        [keras.Input((9, 9, 3)), *body, *head, layers.Flatten(), layers.Activation("softmax")]
    )


@pytest.mark.core
@pytest.mark.parametrize("pool", [layers.GlobalAveragePooling2D, layers.Flatten])
def test_a_fine_tuned_model_is_tapped_inside_its_backbone_also_after_loading(tmp_path, pool):
    teacher, (x, y) = fine_tuned(pool), images()
    x = 255 * np.abs(x)
    teacher.save(tmp_path / "teacher.keras")
    loaded = keras.saving.load_model(tmp_path / "teacher.keras")
    student = convnet(norm=False, front=[layers.Rescaling(1 / 255)])
    expected = soft_targets(np.log(teacher(x, training=False)), student(x))
    model = distiller(student, [teacher, loaded], BOTH)
    assert tap_names(model) == tap_names(model, "teacher_1") == ["backbone/stem", "backbone/end"]
    logs = fit(model, x, y)
    assert logs["logit_loss"] == expected
    assert logs["teacher_0_weight"] == 0.5


@pytest.mark.parametrize("build", [fine_tuned, vision_transformer, mobile_head])
def test_each_shape_of_model_teaches_and_learns_under_xla(build):
    student = build()
    model = traced(student, [build(), convnet()], BOTH, {"jit_compile": True}, rate=0.003)
    history = model.fit(*images(size=student.input_shape[1]), epochs=6, verbose=0).history
    assert model.jit_compile
    assert history["feature_loss"][-1] < history["feature_loss"][0]


@pytest.mark.core
def test_a_backbone_called_in_inference_mode_trains_as_it_does_alone():
    def build():
        keras.utils.set_random_seed(1)
        x = keras.Input((8, 8, 3))
        return keras.Model(x, convnet()(x, training=False))

    alone, student = build(), build()
    alone.compile(keras.optimizers.SGD(0.1), keras.losses.SparseCategoricalCrossentropy(True))
    fit(alone, *images())
    logs = first_logs(student, convnet(), *images(), method=kd.objectives.Features(weight=0))
    assert logs["feature_loss"] > 0
    for ours, theirs in zip(student.get_weights(), alone.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.core
def test_the_students_random_flips_and_crops_are_shown_to_the_teachers_too():
    front = [layers.RandomFlip(), layers.Rescaling(2.0), layers.RandomCrop(6, 6)]
    student = convnet(front=front, seed=1, norm=False)
    teacher = convnet(size=6, front=[layers.Rescaling(2.0)], seed=1, norm=False)
    method = ["kd", kd.methods.fsp(normalize=False)]
    logs = fit(distiller(student, teacher, method, rate=0.0), *images(16), batch_size=4)
    assert logs["fsp_loss"] == pytest.approx(0, abs=1e-9)
    assert logs["logit_loss"] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("data_size", [16, 48])
def test_teachers_of_other_sizes_see_the_same_image(data_size):
    x, y = images(size=data_size)
    student, teachers = convnet(size=16, norm=False), [convnet(size=32), convnet(size=48)]
    ours, *theirs = (
        m(keras.ops.image.resize(x, m.input_shape[1:3], antialias=True))
        for m in (student, *teachers)
    )
    expected = np.mean([kd.losses.SoftTargets()(logits, ours) for logits in theirs])
    assert first_logs(student, teachers, x, y, method="kd")["logit_loss"] == pytest.approx(
        expected, rel=2e-3
    )


def test_images_of_a_size_that_no_model_takes_are_refused():
    with pytest.raises(ValueError, match=r"student's size, \(8, 8\).*\(9, 9, 3\)"):
        first_logs(convnet(), convnet(size=12), *images(size=9))


def test_images_of_any_size_go_through_models_that_take_any():
    batches = (images(size=size) for size in (8, 10, 13))
    model = traced(convnet(size=None), [convnet(6, size=None), convnet(size=12)], BOTH)
    assert np.isfinite(fit(model, batches)["loss"])


def test_each_teacher_gets_its_own_scaling_of_8_bit_pixels():
    x = np.random.default_rng(0).integers(0, 256, (8, 8, 8, 3), "uint8")
    student, teacher = convnet(norm=False, front=[layers.Rescaling(0.01)]), convnet()
    expected = soft_targets(teacher((x - 127.5) / 127.5), student(x.astype("float32")))
    scaled = kd.Teacher(teacher, preprocess=lambda x: (x - 127.5) / 127.5)
    assert first_logs(student, scaled, x, images()[1], method="kd")["logit_loss"] == expected


def text_model(body):
    tokens = keras.Input((6,), dtype="int32")
    return keras.Model(tokens, layers.Dense(3)(body(layers.Embedding(20, 8)(tokens))))


def test_text_models_of_every_kind_teach_each_other():
    pool = layers.GlobalMaxPooling1D
    student = text_model(lambda x: pool()(layers.Conv1D(4, 3, activation="relu")(x)))
    teachers = [text_model(lambda x: pool()(transformer(x))), text_model(layers.GRU(5))]
    tokens = np.random.default_rng(0).integers(0, 20, (8, 6))
    history = (
        traced(student, teachers, BOTH, rate=0.003)
        .fit(tokens, images()[1], epochs=5, verbose=0)
        .history
    )
    assert history["loss"][-1] < history["loss"][0]


def test_models_take_what_they_need_from_a_dict():
    def tabular(names, structure):
        inputs = {name: keras.Input((4,), name=name) for name in names}
        joined = keras.ops.concatenate(list(inputs.values()), axis=1)
        return keras.Model(structure(inputs), mlp(inputs=joined.shape[1])(joined))

    x, y = vectors()
    data = {"age": x, "pay": -2 * x, "secret": x**2}
    student, teacher = (
        tabular(["pay"], dict),
        tabular(["secret", "age"], lambda d: list(d.values())),
    )
    expected = soft_targets(teacher([data["secret"], data["age"]]), student({"pay": data["pay"]}))
    model = distiller(student, teacher)
    assert fit(model, data, y)["logit_loss"] == expected
    assert model.predict(data, verbose=0).shape == (8, 3)
    with pytest.raises(ValueError, match=r"inputs of teacher_0: \['secret', 'age'\]"):
        fit(model, {"pay": x, "age": x}, y)


def test_a_sequential_student_with_no_input_layer_is_built_on_the_first_data():
    student = keras.Sequential([layers.Dense(5, "relu"), layers.Dense(3, "softmax")])
    assert first_logs(student, mlp(), *vectors())["feature_loss"] > 0


@pytest.mark.core
@pytest.mark.parametrize("activation", [None, "softmax"])
def test_a_subclassed_teacher_gives_logits_and_the_default_says_what_it_dropped(activation):
    teacher, student, (x, y) = subclassed(activation=activation), convnet(norm=False), images()
    expected = soft_targets(np.log(teacher(x)) if activation else teacher(x), student(x))
    with pytest.warns(UserWarning, match=r"dropped for teacher_0.*features=\["):
        logs = first_logs(student, teacher, x, y)
    assert logs["logit_loss"] == expected
    assert "feature_loss" not in logs


def test_the_feature_term_keeps_the_teachers_that_it_can_reach():
    with pytest.warns(UserWarning, match="dropped for teacher_0"):
        assert first_logs(convnet(), [subclassed(), convnet()], *images())["feature_loss"] > 0


@pytest.mark.parametrize(
    "method", [lambda: "fsp", lambda: kd.methods.ca_mkd(beta=5), kd.objectives.Features]
)
def test_asking_for_features_that_are_out_of_reach_is_an_error(method):
    with pytest.raises(ValueError, match="cannot be computed: teacher_0 offers 0"):
        kd.MultiTeacherDistiller(convnet(), subclassed(), method())


def test_models_that_return_their_maps_have_them_selected():
    teacher = kd.Teacher(subclassed(returns_maps=True), features=["early", "late"], output="scores")
    model = distiller(subclassed(returns_maps=True), teacher, BOTH, student_features=[0, 1])
    logs = fit(model, *images())
    assert min(logs["feature_loss"], logs["fsp_loss"]) > 0


def test_a_functional_extractor_is_selected_by_index():
    base = convnet(6)
    outputs = [base.get_layer("stem").output, base.get_layer("last_map").output, base.outputs[0]]
    extractor = kd.Teacher(keras.Model(base.inputs[0], outputs), features=[0, 1], output=-1)
    by_index, found = (
        first_logs(convnet(seed=1), t, *images(), method=BOTH) for t in (extractor, base)
    )
    assert by_index == pytest.approx(found)


@pytest.mark.tensorflow
def test_a_saved_model_teaches_logits_and_says_why_it_has_no_features(tmp_path):
    teacher, (x, y) = convnet(6, size=12, activation="softmax"), images()
    teacher.export(tmp_path / "teacher", verbose=False)
    expected = first_logs(convnet(seed=1), teacher, x, y, method="kd")
    for source in (tmp_path / "teacher", layers.TFSMLayer(str(tmp_path / "teacher"))):
        logs = fit(traced(convnet(seed=1), [source], "kd", {"jit_compile": True}), x, y)
        assert logs == pytest.approx(expected, rel=1e-3)
    with pytest.raises(ValueError, match="found only in Functional and Sequential"):
        kd.MultiTeacherDistiller(convnet(), [source], "fsp")
    with pytest.raises(ValueError, match="`teacher_precision` must be one that teacher_0 can"):
        fit(distiller(convnet(), [source], "kd", teacher_precision="bfloat16"), x, y)
