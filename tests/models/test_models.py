import numpy as np
import pytest

import keras_kd as kd


@pytest.mark.parametrize(
    ("name", "count"), [("resnet8", 83_892), ("resnet32x4", 7_433_860), ("vgg8", 3_965_028)]
)
def test_models_have_the_published_number_of_parameters(name, count):
    model = getattr(kd.models, name)()
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == count
