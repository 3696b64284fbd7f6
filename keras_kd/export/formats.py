"""The formats that a student can be written in. The command reads this without importing Keras."""

import importlib.util
from pathlib import Path
from typing import NamedTuple

from keras_kd.arguments import unknown_name


class Format(NamedTuple):
    """`tolerance` is the root mean square error that a file may have, over the outputs' deviation.

    `extra` is the extra of keras-kd that installs `modules`.
    """

    file_name: str
    tolerance: float
    extra: str | None = None
    modules: tuple[str, ...] = ()


# The student itself may run on a GPU, which rounds its products to 10 bits.
FLOAT_TOLERANCE = 0.005
FORMATS = {
    "tf_saved_model": Format("saved_model", FLOAT_TOLERANCE),
    "keras": Format("student.keras", FLOAT_TOLERANCE),
    "litert": Format("student.tflite", FLOAT_TOLERANCE, "litert", ("ai_edge_litert",)),
    "litert_int8": Format("student_int8.tflite", 0.25, "litert", ("ai_edge_litert",)),
    "onnx": Format("student.onnx", FLOAT_TOLERANCE, "onnx", ("tf2onnx", "onnxruntime")),
}


def choose_format(path: Path, name: str | None) -> str:
    """Left out, the format follows the path's suffix."""
    if name is None:
        by_suffix = (key for key, known in FORMATS.items() if _suffix(known) == path.suffix)
        name = next(by_suffix, "tf_saved_model")
    require_installed("format", name)
    if name == "keras" and path.suffix != ".keras":
        raise ValueError(f"The name of a Keras file must end in .keras. Received: {path}")
    return name


def is_installed(name: str) -> bool:
    return all(map(importlib.util.find_spec, FORMATS[name].modules))


def require_installed(argument: str, name: str) -> None:
    if name not in FORMATS:
        raise unknown_name(argument, name, FORMATS)
    if not is_installed(name):
        extra = FORMATS[name].extra
        raise ValueError(f"`{argument}` {name!r} needs the `{extra}` extra of keras-kd.")


def _suffix(known: Format) -> str:
    return Path(known.file_name).suffix
