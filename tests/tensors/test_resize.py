import keras
import numpy as np
import pytest

from keras_kd.graph.inputs import resize_images
from keras_kd.tensors.resize import resize

pytestmark = pytest.mark.core


def test_shrinking_averages_overlapping_windows():
    row = keras.ops.array(np.float32([0, 1, 2, 3, 4]).reshape(1, 5, 1))
    np.testing.assert_allclose(np.ravel(resize(row, [3])), [0.5, 2, 3.5], atol=1e-6)


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(5, 4), (14, 17)])
def test_images_are_resized_as_keras_does(interpolation, size):
    x = keras.ops.array(np.random.default_rng(0).random((2, 9, 11, 3), "float32"))
    expected = keras.ops.image.resize(x, size, interpolation, antialias=True)
    np.testing.assert_allclose(resize_images(x, size, interpolation), expected, atol=1e-4)
