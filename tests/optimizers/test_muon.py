import keras
import numpy as np
import pytest
from keras import layers

import keras_kd as kd
from keras_kd.optimizers import Muon
from tests.helpers import assert_same_weights, convnet, distiller, fit, images, traced

pytestmark = pytest.mark.core


def moved(optimizer, gradients, name="kernel"):
    """How far the gradients, one after another, take a variable down from 1."""
    variable = keras.Variable(np.ones_like(gradients[0]), dtype="float32", name=name)
    for gradient in gradients:
        optimizer.apply([keras.ops.convert_to_tensor(gradient, "float32")], [variable])
    return 1 - variable.numpy()


@pytest.mark.parametrize("shape", [(3, 3, 2, 4), (3, 8)])
def test_a_kernel_moves_about_equally_far_in_each_direction_of_its_gradient(shape):
    matrix = np.random.default_rng(0).normal(size=shape).reshape(-1, shape[-1])
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    gradient = left * np.geomspace(100, 1, len(values)) @ right
    step = moved(Muon(1.0, None), [gradient.reshape(shape)]).reshape(matrix.shape)
    lengths = left.T @ step @ right.T / (0.2 * max(matrix.shape) ** 0.5)
    np.testing.assert_allclose(lengths, 0.92 * np.eye(len(values)), atol=0.3)


def test_momentum_outweighs_a_small_gradient_against_it():
    gradients = [np.eye(2), -0.1 * np.eye(2)]
    assert moved(Muon(1.0, None), gradients)[0, 0] > 0.35
    assert abs(moved(Muon(1.0, None, momentum=0), gradients)[0, 0]) < 1e-2


def test_a_kernel_without_a_gradient_only_decays():
    np.testing.assert_allclose(moved(Muon(0.5, 0.2), [np.zeros((2, 3))]), 0.1, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("gamma", (3,)), ("gain", ()), ("kernel", (3, 3, 2, 1)), ("embeddings", (4, 3))],
)
def test_what_mixes_no_channels_moves_as_with_adamw(name, shape):
    gradients = np.random.default_rng(0).normal(size=(3, *shape))
    expected = moved(keras.optimizers.AdamW(0.1, 0.05), gradients, name)
    np.testing.assert_allclose(moved(Muon(0.1), gradients, name), expected, atol=1e-5)


def test_an_embedding_learns_from_its_sparse_gradient():
    model = keras.Sequential([keras.Input((), dtype="int32"), layers.Embedding(4, 2)])
    model.compile(Muon(0.1, None), "mse", jit_compile=False)
    before = model.get_weights()[0].copy()
    model.train_on_batch(np.array([1, 1]), np.ones((2, 2)))
    np.testing.assert_allclose((model.get_weights()[0] - before)[:, 0], [0, 0.1, 0, 0], atol=1e-4)


def test_a_saved_distiller_trains_on_alike_under_xla(tmp_path):
    teacher, data = convnet(5), images()
    compiling = {"optimizer": Muon(0.01, momentum=0.5), "jit_compile": True}
    model = traced(convnet(), teacher, "best", compiling)
    first = fit(model, *data)
    model.save(tmp_path / "distiller.keras")
    loaded = keras.saving.load_model(tmp_path / "distiller.keras")
    loaded.attach_teachers(teacher)
    assert fit(loaded, *data, epochs=3) == pytest.approx(last := fit(model, *data, epochs=3), 1e-3)
    assert last["loss"] < first["loss"]
    assert_same_weights(model.student, loaded.student, atol=1e-3)


def test_it_trains_a_float16_student_through_loss_scaling():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        student = convnet()
    finally:
        keras.config.set_dtype_policy("float32")
    model = distiller(student, convnet(5), "kd", compiling={"optimizer": kd.optimizers.Muon(0.01)})
    losses = model.fit(*images(), epochs=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("momentum", [-0.1, 1, "high"])
def test_a_momentum_out_of_range_is_refused(momentum):
    with pytest.raises(ValueError, match=f"`momentum` must be .*{momentum}"):
        Muon(momentum=momentum)
