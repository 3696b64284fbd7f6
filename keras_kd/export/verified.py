"""Writes a file, runs it in its own runtime, and names it only if it agrees with the student."""

from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from keras_kd.data import arrays
from keras_kd.export import keras_file, litert, onnx, saved_model
from keras_kd.export.formats import FORMATS, choose_format
from keras_kd.export.served import Arrays, Runner, Served, Signature, in_float32, name_outputs
from keras_kd.files import is_occupied, require_room, staged
from keras_kd.graph import hub
from keras_kd.graph.feeding import Feeder
from keras_kd.graph.layers import saved_size
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import on_tensorflow, to_numpy, to_tensors

WRITERS = {
    "tf_saved_model": saved_model.write,
    "keras": keras_file.write,
    "litert": litert.write,
    "litert_int8": litert.write_int8,
    "onnx": onnx.write,
}
COMPARED_SAMPLES = 32


@dataclass(frozen=True)
class ExportedFile:
    """`difference` is the root mean square error of its outputs, over the student's deviation."""

    path: Path
    format: str
    difference: float
    signature: Signature
    run: Runner

    @property
    def size(self) -> int:
        return sum(x.stat().st_size for x in (self.path, *self.path.rglob("*")) if x.is_file())


def export_student(
    student: keras.Model,
    path: Path,
    format: str | None,
    structure: Nested,
    samples: Nested,
    overwrite: bool,
) -> ExportedFile:
    """The file takes inputs like `structure`. Without `samples`, it is compared on noise."""
    format, signature = choose_format(path, format), Signature(structure)
    require_backend(format)
    require_free(path, format, overwrite)
    if samples is None and format == "litert_int8":
        raise ValueError("`samples` must be given for int8, which is calibrated on real inputs.")
    # A SavedModel holds the weights twice.
    require_room(path, 2 * saved_size(student.variables))
    with in_float32(student), staged(path) as draft:
        examples = _noise(signature) if samples is None else as_inputs(student, signature, samples)
        compared = arrays.take_samples(examples, slice(_batch_size(signature) or COMPARED_SAMPLES))
        expected = to_numpy(name_outputs(Served(student)(to_tensors(signature.pack(compared)))))
        try:
            run = WRITERS[format](student, draft, signature, examples)
            actual = run(compared)
        except OSError:
            raise
        except Exception as error:
            # Converters and runtimes have exceptions of their own, many of them private.
            raise ValueError(f"The student cannot be exported as {format}: {error}") from error
        difference = float(np.max([_difference(x, actual[key]) for key, x in expected.items()]))
        if not difference <= FORMATS[format].tolerance:
            raise ValueError(
                f"{path} was not written: as {format}, its outputs differ from the student's by "
                f"{difference:.1%} of their deviation, and the limit is "
                f"{FORMATS[format].tolerance:.1%}."
            )
    return ExportedFile(path, format, difference, signature, run)


def require_backend(format: str) -> None:
    if FORMATS[format].extra and not on_tensorflow():
        raise ValueError(
            f"{format} needs the TensorFlow backend. Write a .keras file, and convert it with "
            "`KERAS_BACKEND=tensorflow keras-kd export`."
        )


def as_inputs(student: keras.Model, signature: Signature, samples: Nested) -> Arrays:
    """A batch of the data, as the file takes it."""
    is_raw = hub.image_converter(student) is not None
    fed = to_numpy(samples if is_raw else Feeder(student, "the student")(samples))
    count = arrays.count_samples(fed)
    # A file for one batch size takes only whole batches.
    rows = np.arange(count + -count % (_batch_size(signature) or 1)) % count
    pairs = zip(signature.specs.items(), keras.tree.flatten(fed), strict=True)
    return {name: x[rows].astype(_array_type(spec)) for (name, spec), x in pairs}


def _noise(signature: Signature) -> Arrays:
    def fill(spec: keras.InputSpec) -> np.ndarray:
        is_image = len(spec.shape) == 4
        sizes = [size or (128 if is_image else 8) for size in spec.shape[1:]]
        values = np.random.default_rng(0).random((_batch_size(signature) or 4, *sizes))
        values = values.astype(str) if spec.dtype == "string" else values * (255 if is_image else 2)
        return values.astype(_array_type(spec))

    return {name: fill(spec) for name, spec in signature.specs.items()}


def _array_type(spec: keras.InputSpec) -> str:
    return "object" if spec.dtype == "string" else keras.backend.standardize_dtype(spec.dtype)


def _batch_size(signature: Signature) -> int | None:
    return next(iter(signature.specs.values())).shape[0]


def _difference(expected: np.ndarray, actual: np.ndarray) -> float:
    expected = expected.astype("float64")
    # The floor is for outputs that hardly vary, beside which any rounding would look large.
    deviation = max(expected.std(), 0.01 * np.abs(expected).mean(), 1e-12)
    return np.sqrt(np.mean((actual - expected) ** 2)) / deviation


def require_free(path: Path, format: str, overwrite: bool) -> None:
    replaced = path / "saved_model.pb" if format == "tf_saved_model" else path
    if is_occupied(path) and not (overwrite and replaced.is_file()):
        raise FileExistsError(
            f"The path must be new, or an earlier export to replace with `overwrite`. "
            f"Received: {path}, with overwrite={overwrite}"
        )
