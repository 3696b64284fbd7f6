"""Opens the models that a run names."""

import importlib
import importlib.util
import inspect
import sys
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from keras_kd.teachers import scaling
from keras_kd.teachers.teacher import Teacher
from keras_kd.workflow.settings import Inputs, is_location

CustomObjects = dict[str, Any]


def import_custom_objects(modules: Sequence[str]) -> CustomObjects:
    """The classes and functions that the modules define, so that they need not be registered."""
    found: CustomObjects = {}
    for name in map(str, modules):
        folder, name = (Path(name).parent, Path(name).stem) if name.endswith(".py") else ("", name)
        sys.path.insert(0, str(Path(folder).absolute()))
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise ValueError(f"`imports` must be importable. Received: {name}: {error}") from error
        finally:
            sys.path.pop(0)
        found |= {
            key: value
            for key, value in inspect.getmembers(module, callable)
            if getattr(value, "__module__", "").split(".")[0] == name.split(".")[0]
        }
    return found


def load_keras_file(argument: str, path: Path, custom: CustomObjects) -> keras.Model:
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise ValueError(
            f"`{argument}` must be a whole .keras file, as `model.save` writes it. Received: {path}"
        )
    try:
        with warnings.catch_warnings():
            # A keras-hub task compiles itself regardless, and its optimizer is of no use here.
            warnings.filterwarnings("ignore", "Skipping variable loading for optimizer")
            return keras.saving.load_model(path, custom, compile=False)
    except Exception as error:
        # Keras wraps the cause in one error for each enclosing model, with its whole config.
        cause: BaseException = error
        while cause.__context__ is not None and isinstance(
            cause.__context__, TypeError | ValueError
        ):
            cause = cause.__context__
        raise ValueError(
            f"{path} cannot be loaded. If it has custom layers, name their module in `imports`. "
            f"Keras says: {str(cause)[:400]}"
        ) from error


def load_teachers(inputs: Inputs, custom: CustomObjects) -> dict[str, Teacher]:
    teachers = {}
    for name, given in inputs.named_teachers.items():
        given = _open_teacher(given, custom) if is_location(given) else given
        teacher = given if isinstance(given, Teacher) else Teacher(given)
        if name in inputs.preprocess:
            preprocess = scaling.parse(inputs.preprocess[name])
            teacher = Teacher(teacher.model, preprocess, teacher.features, teacher.output)
        teachers[name] = teacher
    return teachers


def _open_teacher(location: Any, custom: CustomObjects) -> keras.Model | Teacher:
    path = Path(location)
    if path.is_file():
        return load_keras_file("teachers", path, custom)
    if (path / "saved_model.pb").is_file():
        return Teacher(path)
    problem = "the `hub` extra of keras-kd is not installed"
    if importlib.util.find_spec("keras_hub"):
        import keras_hub

        try:
            return keras_hub.models.ImageClassifier.from_preset(str(location))
        except Exception as error:
            # Each of the hubs has its own errors.
            problem = str(error)[:300]
    raise ValueError(
        "`teachers` must be .keras files, SavedModel folders or presets of keras-hub's image "
        f"classifiers. Received: {location}, which fails as a preset: {problem}"
    )
