"""Converts to LiteRT, in float32 or with 8-bit integers, and runs the result."""

import contextlib
import io
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_kd.data import arrays
from keras_kd.export.served import Arrays, Runner, Served, Signature


def write(student: keras.Model, path: Path, signature: Signature, examples: Arrays) -> Runner:
    path.write_bytes(_convert_student(student, signature))
    return open_model(path.read_bytes())


def write_int8(student: keras.Model, path: Path, signature: Signature, examples: Arrays) -> Runner:
    """Every operation, input and output is an integer one, as small devices need."""
    import tensorflow as tf

    size = next(iter(signature.specs.values())).shape[0] or 1
    content = _convert_student(
        student,
        signature,
        calibration=lambda: arrays.split(examples, size),
        target_spec=tf.lite.TargetSpec([tf.lite.OpsSet.TFLITE_BUILTINS_INT8]),
        inference_input_type=tf.int8,
        inference_output_type=tf.int8,
    )
    path.write_bytes(content)
    return open_model(path.read_bytes())


def convert(
    function: Callable[..., Any],
    specs: Sequence[Any],
    variables: Iterable[keras.Variable],
    calibration: Callable[[], Iterable[Arrays]] | None = None,
    **settings: Any,
) -> bytes:
    """Quantises if there is a `calibration`. `settings` are attributes of the converter."""
    import tensorflow as tf

    traced = tf.function(function, input_signature=specs, autograph=False)
    module = tf.Module()
    module.weights = [variable.value for variable in variables]
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [traced.get_concrete_function()], module
    )
    if calibration is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = calibration
    for name, value in settings.items():
        setattr(converter, name, value)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        return converter.convert()


def open_model(content: bytes) -> Runner:
    """The runner takes and returns real numbers, also where the model has quantised ones."""
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(model_content=content, num_threads=_usable_cores()).get_signature_runner()
    taken, given = runner.get_input_details(), runner.get_output_details()

    def run(inputs: Arrays) -> Arrays:
        outputs = runner(**{name: _quantize(x, taken[name]) for name, x in inputs.items()})
        return {name: _dequantize(x, given[name]) for name, x in outputs.items()}

    return run


def _convert_student(student: keras.Model, signature: Signature, **settings: Any) -> bytes:
    function = signature.flat_call(Served(student))
    return convert(function, signature.tensor_specs(), student.variables, **settings)


def _quantize(x: np.ndarray, details: dict[str, Any]) -> np.ndarray:
    step, zero = details["quantization"]
    return np.rint(x / step + zero).clip(-128, 127).astype("int8") if step else x


def _dequantize(x: np.ndarray, details: dict[str, Any]) -> np.ndarray:
    step, zero = details["quantization"]
    return (x.astype("float32") - zero) * step if step else x


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
