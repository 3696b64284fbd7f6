import keras
import numpy as np
import pytest
from keras import layers

from keras_kd.export import verified
from tests.helpers import convnet, distiller, images, run_python

pytestmark = pytest.mark.tensorflow

LOADER = """
import sys
sys.modules["keras_kd"] = None
import keras
model = keras.saving.load_model(sys.argv[1])
print(model.get_layer("stem").compute_dtype, model.compiled)
"""


def run_in_own_runtime(path, x):
    if path.suffix == ".onnx":
        session = pytest.importorskip("onnxruntime").InferenceSession(path)
        return session.run(None, {session.get_inputs()[0].name: x})[0]
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(str(path)).get_signature_runner()
    return runner(**dict.fromkeys(runner.get_input_details(), x))["output_0"]


def mixed_student():
    keras.config.set_dtype_policy("mixed_bfloat16")
    return convnet(front=[layers.Dropout(0.5)], seed=1)


@pytest.mark.parametrize("name", ["student.tflite", "student.onnx"])
def test_a_mixed_precision_student_runs_in_float32_in_any_runtime(tmp_path, name):
    x = images(5)[0]
    expected = convnet(front=[layers.Dropout(0.5)], seed=1)(x)
    distiller(mixed_student(), convnet()).export(tmp_path / name)
    np.testing.assert_allclose(run_in_own_runtime(tmp_path / name, x), expected, atol=1e-5)


def test_a_keras_file_loads_without_keras_kd_or_an_optimizer(tmp_path):
    student = mixed_student()
    student.compile("adam")
    distiller(student, convnet()).export(tmp_path / "student.keras")
    assert run_python(LOADER, tmp_path / "student.keras").split() == ["float32", "False"]


def test_int8_is_calibrated_on_the_data_and_holds_no_float(tmp_path):
    from ai_edge_litert.interpreter import Interpreter

    model, path = distiller(convnet(), convnet()), tmp_path / "student.tflite"
    with pytest.raises(ValueError, match="`samples` must be given"):
        model.export(path, "litert_int8")
    model.prepare(images(32)[0])
    assert 0 < model.export(path, "litert_int8").difference < 0.1
    assert all(
        np.dtype(x["dtype"]).kind == "i" for x in Interpreter(str(path)).get_tensor_details()
    )


@pytest.mark.parametrize("name", ["saved", "a.keras", "a.tflite", "a.onnx"])
def test_named_inputs_and_outputs_keep_their_names(tmp_path, name):
    def network():
        inputs = {"z": keras.Input((2,), name="z"), "a": keras.Input((3,), dtype="int32", name="a")}
        words = layers.Flatten()(layers.Embedding(5, 2)(inputs["a"]))
        hidden = layers.Concatenate()([layers.Add()([inputs["z"]] * 2) + 3.0, words])
        return keras.Model(inputs, {"y": layers.Dense(3)(hidden), "b": layers.Dense(3)(hidden)})

    student, x = network(), {"z": np.ones((1, 2), "float32"), "a": np.array([[4, 0, 2]], "int32")}
    outputs = distiller(student, network(), "kd").export(tmp_path / name).run(x)
    for key, expected in student(x).items():
        np.testing.assert_allclose(outputs[key], expected, atol=1e-5)


@pytest.mark.parametrize("error", [0.1, np.nan])
def test_a_file_that_disagrees_never_gets_its_name(tmp_path, monkeypatch, error):
    def write(*arguments):
        run = verified.keras_file.write(*arguments)
        return lambda x: {name: y * (1 + error) for name, y in run(x).items()}

    monkeypatch.setitem(verified.WRITERS, "keras", write)
    with pytest.raises(ValueError, match="was not written"):
        distiller(convnet(), convnet()).export(tmp_path / "student.keras")
    assert not any(tmp_path.iterdir())
