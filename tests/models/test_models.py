import functools

import keras
import numpy as np
import pytest

import keras_kd as kd
from keras_kd.models.applications import build_application
from tests.helpers import distiller, fit, images

PUBLISHED_COUNTS = {
    "resnet8": 83_892,
    "resnet20": 278_324,
    "resnet32": 472_756,
    "resnet56": 861_620,
    "resnet110": 1_736_564,
    "resnet8x4": 1_233_540,
    "resnet20x4": 4_333_700,
    "resnet32x4": 7_433_860,
    "wrn_16_2": 703_284,
    "wrn_40_1": 569_780,
    "wrn_40_2": 2_255_156,
    "vgg8": 3_965_028,
    "vgg13": 9_462_180,
    "mobilenet_v2": 812_836,
    "shufflenet_v2": 1_355_528,
}


@pytest.mark.parametrize("name", kd.models.BY_NAME)
def test_models_have_the_published_number_of_parameters(name):
    model = kd.models.get(name)()
    assert sum(np.prod(w.shape) for w in model.trainable_weights) == PUBLISHED_COUNTS[name]


@pytest.mark.parametrize("name", ["resnet8", "wrn_16_2", "vgg8", "mobilenet_v2", "shufflenet_v2"])
def test_each_family_takes_any_size_classes_and_width_and_offers_its_stages(name, tmp_path):
    kd.models.get(name)(3, (13, 10, 3), width=0.1).save(tmp_path / "model.keras")
    model = distiller(
        keras.saving.load_model(tmp_path / "model.keras"), kd.models.vgg8(3, width=0.1)
    )
    assert len(model.get_config()["teachers"]["student"]["taps"]) >= 4
    x, y = images(4, size=13)
    assert np.isfinite(fit(model, x[:, :, :10], y)["feature_loss"])


def test_shufflenet_computes_the_same_with_or_without_a_fixed_size():
    fixed, free = (kd.models.shufflenet_v2(3, (n, n, 3), width=0.05) for n in (8, None))
    free.set_weights(fixed.get_weights())
    x = 255 * images()[0]
    np.testing.assert_allclose(free(x, training=True), fixed(x, training=True), atol=1e-4)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="nearest are: 'wrn_16_2'"):
        kd.models.get("wrn16_2")


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("MobileNet", "mobilenet"),
        ("MobileNetV3Small", "mobilenet_v3"),
        ("ResNet50", "resnet"),
        ("DenseNet121", "densenet"),
        ("EfficientNetB0", "efficientnet"),
    ],
)
def test_an_application_scales_pixels_as_its_family_does(monkeypatch, name, family):
    @functools.wraps(getattr(keras.applications, name))
    def backbone(include_top, weights, input_shape):
        assert weights == "imagenet"
        return keras.Sequential([keras.Input(input_shape), keras.layers.Identity()])

    monkeypatch.setattr(keras.applications, name, backbone)
    model = build_application(name, 2, (1, 1, 3), pretrained=True)
    x = np.array([[[[10, 100, 250]]]], "float32")
    pooled = keras.Model(model.input, model.get_layer("pool").output)(x)
    expected = getattr(keras.applications, family).preprocess_input(x.copy())
    np.testing.assert_allclose(pooled, expected[0, 0], atol=1e-3)
