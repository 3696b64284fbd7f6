import numpy as np
import pytest

import keras_kd as kd

pytestmark = pytest.mark.core


@pytest.mark.parametrize("name", ["uniform", "confidence"])
@pytest.mark.parametrize("teachers", [1, 2, 3, 5])
def test_weights_sum_to_one_and_follow_their_teachers(name, teachers):
    random = np.random.default_rng(teachers)
    logits, labels = random.normal(0, 30, (teachers, 5, 7)), random.integers(0, 7, 5)
    weighting, order = kd.weighting.get(name), random.permutation(teachers)
    weights = np.asarray(weighting(logits, labels))
    assert weights.shape == (teachers, 5)
    np.testing.assert_allclose(weights.sum(axis=0), 1, atol=1e-6)
    np.testing.assert_allclose(weighting(logits[order], labels), weights[order], atol=1e-6)


def test_confidence_is_capped_among_three_teachers():
    logits = np.array([[[20.0, 0]], [[0, 20.0]], [[0, 20.0]]])
    weights = kd.weighting.Confidence()(logits, np.array([0]))
    np.testing.assert_allclose(weights[:, 0], [0.5, 0.25, 0.25], atol=1e-6)


def test_confidence_says_that_it_needs_labels():
    with pytest.raises(ValueError, match="needs `labels`"):
        kd.weighting.Confidence()(np.zeros((2, 1, 3)))
