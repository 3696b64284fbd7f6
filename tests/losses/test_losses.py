import keras
import numpy as np
import pytest

import keras_kd as kd
from tests.helpers import value_and_gradient

pytestmark = pytest.mark.core


def test_soft_targets_have_the_published_scale():
    loss = kd.losses.SoftTargets(4.0)(np.array([[8.0, 2, 0]]), np.zeros((1, 3)))
    assert float(loss) == pytest.approx(5.55, abs=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_a_student_equal_to_its_teacher_has_zero_loss(seed):
    random = np.random.default_rng(seed)
    logits = random.normal(0, 5, (6, 9))
    maps = [random.normal(size=(2, side, side, width)) for side, width in ((6, 3), (3, 5))]
    assert float(kd.losses.SoftTargets()(logits, logits)) == 0
    assert float(kd.losses.FSP()(maps, maps)) == 0
    assert float(kd.losses.SoftTargets()(logits, logits[::-1].copy())) > 0


def test_extreme_logits_keep_a_finite_gradient_that_is_not_zero():
    teacher = np.float32([[1e4, -1e4]])
    loss, (gradient,) = value_and_gradient(lambda z: kd.losses.SoftTargets()(teacher, z), -teacher)
    assert np.isfinite(loss)
    np.testing.assert_allclose(gradient, [[-4, 4]])


def test_fsp_computes_in_float32_under_any_policy():
    keras.config.set_dtype_policy("mixed_float16")
    maps = [np.full((2, 4, 4, 3), 300, "float16")] * 2
    assert float(kd.losses.FSP()(maps, [0 * x for x in maps])) == pytest.approx(300**4, rel=1e-5)


def test_fsp_weights_its_pairs_and_offers_max_pooling():
    first = np.float32([0, 0, 0, 4]).reshape(1, 2, 2, 1)
    maps, zeros = [first, np.ones((1, 1, 1, 1))], [0 * first, np.zeros((1, 1, 1, 1))]
    assert float(kd.losses.FSP([3.0])(maps, zeros)) == pytest.approx(3)
    assert float(kd.losses.FSP(pooling="max")(maps, zeros)) == pytest.approx(16)


def test_losses_give_one_value_for_each_sample_and_survive_their_config():
    loss = kd.losses.SoftTargets(2.0, reduction=None)
    copy = keras.losses.deserialize(keras.losses.serialize(loss))
    teacher, student = np.eye(5, 3), np.zeros((5, 3))
    assert copy(teacher, student).shape == (5,)
    np.testing.assert_array_equal(copy(teacher, student), loss(teacher, student))


@pytest.mark.parametrize("temperature", [0, -1.0, float("nan"), "4"])
def test_a_temperature_that_is_not_positive_is_refused(temperature):
    with pytest.raises(ValueError, match="`temperature` must be a positive number"):
        kd.losses.SoftTargets(temperature)
    with pytest.raises(ValueError, match="`temperature` must be a positive number"):
        kd.methods.ca_mkd(temperature=temperature)
