"""Models from keras.applications, keras-cv and keras-hub."""

import keras
import numpy as np
import pytest

import keras_kd as kd
from tests.helpers import convnet, distiller, first_logs, fit, largest_difference, traced

pytestmark = pytest.mark.tensorflow
PIXELS = np.random.default_rng(0).uniform(0, 255, (4, 32, 32, 3)).astype("float32")
LABELS = np.arange(4) % 3
BOTH = ["ca_mkd", "fsp"]


def small_student(classes=3):
    return convnet(classes=classes, size=32, front=[keras.layers.Rescaling(1 / 255)], norm=False)


def soft_targets(teacher_logits, student):
    return float(kd.losses.SoftTargets()(teacher_logits, student(PIXELS)))


def assert_teaches_and_learns(build, last_map):
    """The big model is on both sides at once, so one trace covers both."""
    model = distiller(build(), build(), BOTH, rate=1e-4)
    config = model.get_config()["teachers"]
    assert config["student"]["has_head"]
    assert len(config["student"]["taps"]) >= 3
    assert (
        tuple(keras.saving.deserialize_keras_object(config["student"]["taps"][-1]["shape"]))
        == last_map
    )
    logs = fit(model, PIXELS, LABELS)
    assert all(np.isfinite(value) for value in logs.values())
    assert min(logs["feature_loss"], logs["fsp_loss"]) > 0


def cv_backbone():
    import keras_cv

    return keras_cv.models.ResNetV2Backbone(
        stackwise_filters=[64, 8],
        stackwise_blocks=[2, 2],
        stackwise_strides=[1, 2],
        include_rescaling=True,
        input_shape=(32, 32, 3),
        block_type="basic_block",
    )


def hub_classifier(**converter):
    import keras_hub

    backbone = keras_hub.models.ResNetBackbone([64], [3], [64, 8], [1, 1], [1, 2], "basic_block")
    converter = keras_hub.layers.ResNetImageConverter(image_size=(24, 24), **converter)
    preprocessor = keras_hub.models.ResNetImageClassifierPreprocessor(image_converter=converter)
    return keras_hub.models.ResNetImageClassifier(backbone, 3, preprocessor=preprocessor)


def test_a_keras_cv_classifier_teaches_and_learns():
    import keras_cv

    assert_teaches_and_learns(lambda: keras_cv.models.ImageClassifier(cv_backbone(), 3), (4, 4, 8))


def test_a_backbone_with_no_head_teaches_its_flow_up_to_its_output():
    model = distiller(small_student(), cv_backbone(), "fsp")
    assert fit(model, PIXELS, LABELS)["fsp_loss"] > 0
    assert (
        model.get_config()["teachers"]["teachers"][0]["layout"]["taps"][-1]["name"] == "post_relu"
    )


def test_a_hub_teachers_own_preprocessing_is_applied_under_xla():
    teacher = hub_classifier(scale=[0.02, 0.01, 0.03], offset=-1.0, interpolation="bicubic")
    student = small_student()
    expected = soft_targets(teacher.predict(PIXELS, verbose=0), student)
    model = traced(student, teacher, BOTH, {"jit_compile": True})
    assert fit(model, PIXELS, LABELS)["logit_loss"] == pytest.approx(expected, rel=0.01)
    assert model.jit_compile


def test_a_hub_student_is_preprocessed_in_training_prediction_and_export(tmp_path):
    student = hub_classifier(scale=1 / 255)
    model = distiller(student, small_student(), BOTH, rate=0.001)
    fit(model, PIXELS, LABELS)
    np.testing.assert_allclose(
        model.predict(PIXELS, verbose=0), student.predict(PIXELS, verbose=0), atol=1e-3
    )
    model.export(tmp_path / "student")
    assert largest_difference(student, tmp_path / "student", PIXELS) < 1e-5


def test_a_hub_preprocessor_that_scales_nothing_is_not_guessed_at():
    teacher, student = hub_classifier(), small_student()
    with pytest.raises(ValueError, match="teacher_0 needs `preprocess=`"):
        kd.MultiTeacherDistiller(student, teacher)
    expected = soft_targets(teacher.predict(PIXELS / 127.5 - 1, verbose=0), student)
    logs = first_logs(student, kd.Teacher(teacher, lambda x: x / 127.5 - 1), PIXELS, LABELS)
    assert logs["logit_loss"] == pytest.approx(expected, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("ResNet50", 2048),
        ("MobileNetV2", 1280),
        ("MobileNetV3Small", 576),
        ("EfficientNetB0", 1280),
        ("EfficientNetV2B0", 1280),
        ("DenseNet121", 1024),
        ("ConvNeXtTiny", 768),
    ],
)
def test_keras_applications_teach_and_learn(name, channels):
    build = getattr(keras.applications, name)
    assert_teaches_and_learns(
        lambda: build(weights=None, classes=3, input_shape=(32, 32, 3)), (1, 1, channels)
    )


@pytest.mark.slow
def test_pretrained_resnets_and_a_vision_transformer_teach_together():
    import keras_hub

    presets = ("timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k", "google/vit-base-patch16-224")
    small, large, vit = (keras_hub.models.ImageClassifier.from_preset(f"hf://{p}") for p in presets)
    student = small_student(1000)
    with pytest.raises(ValueError, match="needs `preprocess=`"):
        kd.MultiTeacherDistiller(student, vit)
    expected = soft_targets(small.predict(PIXELS, verbose=0), student)
    alone = fit(traced(student, small, compiling={"jit_compile": True}), PIXELS, LABELS)
    assert alone["logit_loss"] == pytest.approx(expected, rel=0.01)

    teachers = [small, large, kd.Teacher(vit, preprocess=lambda x: x / 127.5 - 1)]
    history = (
        traced(student, teachers, BOTH, rate=0.01).fit(PIXELS, LABELS, epochs=2, verbose=0).history
    )
    assert history["loss"][1] < history["loss"][0]
