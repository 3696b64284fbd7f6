import keras
import numpy as np
import pytest
from keras import layers

from tests.helpers import (
    convnet,
    distiller,
    fit,
    images,
    largest_difference,
    run_python,
    subclassed,
)

pytestmark = pytest.mark.tensorflow

SESSION_LOADER = """
import sys
sys.modules["keras_kd"] = None
import numpy as np, tensorflow as tf
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    loaded = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1])
    signature = loaded.signature_def["serving_default"]
    (given,), (wanted,) = signature.inputs.values(), signature.outputs.values()
    np.save(sys.argv[2], session.run(wanted.name, {given.name: np.load(sys.argv[2])}))
print([variable.name for variable in tf.saved_model.load(sys.argv[1]).variables])
"""


def test_the_export_serves_any_batch_in_a_session_without_keras_kd(tmp_path):
    student = convnet(front=[layers.RandomFlip(), layers.Dropout(0.5)])
    model, x = distiller(student, convnet(6)), images(5)[0]
    fit(model, *images())
    model.export(tmp_path / "student")
    np.save(tmp_path / "x.npy", x)
    names = run_python(SESSION_LOADER, tmp_path / "student", tmp_path / "x.npy")
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), student(x, training=False), atol=1e-5)
    assert "stem/kernel" in names
    assert "adapter" not in names


def test_images_can_be_served_as_bytes(tmp_path):
    import tensorflow as tf

    student, pixels = convnet(), np.arange(192, dtype="uint8").reshape(1, 8, 8, 3)
    distiller(student, convnet()).export(tmp_path / "student")
    loaded = tf.saved_model.load(tmp_path / "student")
    np.testing.assert_allclose(loaded.serve_uint8(pixels), student(pixels), rtol=1e-5)


def test_the_export_does_not_grow_with_the_teacher(tmp_path):
    sizes = []
    for width in (4, 40):
        distiller(convnet(), convnet(width)).export(tmp_path / str(width))
        sizes.append(sum(p.stat().st_size for p in (tmp_path / str(width) / "variables").iterdir()))
    assert sizes[1] == pytest.approx(sizes[0], abs=200)


def test_a_mixed_precision_student_is_exported_in_float32(tmp_path):
    expected = convnet(seed=1)
    keras.config.set_dtype_policy("mixed_bfloat16")
    student = convnet(seed=1)
    distiller(student, convnet()).export(tmp_path / "student")
    assert largest_difference(expected, tmp_path / "student", images()[0]) < 1e-6
    assert student.get_layer("stem").compute_dtype == "bfloat16"


def test_a_subclassed_student_is_exported_once_it_has_seen_data(tmp_path):
    model = distiller(subclassed(), convnet(), "kd")
    with pytest.raises(ValueError, match="`input_signature` must be given"):
        model.export(tmp_path / "student")
    model.prepare(images()[0])
    model.export(tmp_path / "student")
    assert largest_difference(model.student, tmp_path / "student", images(3)[0]) < 1e-6


def test_nothing_is_overwritten_unasked(tmp_path):
    first, second = (distiller(convnet(seed=seed), convnet()) for seed in (1, 2))
    first.export(tmp_path / "student")
    with pytest.raises(FileExistsError, match="`overwrite`"):
        second.export(tmp_path / "student")
    with pytest.raises(FileExistsError):
        second.export(tmp_path, overwrite=True)
    assert largest_difference(second.student, tmp_path / "student", images()[0]) > 1e-3
    second.export(tmp_path / "student", overwrite=True)
    assert largest_difference(second.student, tmp_path / "student", images()[0]) < 1e-6
    assert [path.name for path in tmp_path.iterdir()] == ["student"]
