"""What a run writes down about itself."""

import importlib.metadata
import math
import os
import platform
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import keras
import numpy as np

from keras_kd import __version__
from keras_kd.data.images.decoding import Shape
from keras_kd.data.images.image_set import ImageSet
from keras_kd.teachers.fingerprint import fingerprint
from keras_kd.teachers.teacher import Teacher
from keras_kd.tensors.backend import to_tensors
from keras_kd.workflow.job import Job
from keras_kd.workflow.run_folder import Record
from keras_kd.workflow.settings import Settings

# Where things are, and what is checked, do not change a run's result.
INCIDENTAL = ("out", "imports", "classes", "unlabelled", "allow_weak_teachers")
LIBRARIES = ("keras", "tensorflow", "jax", "numpy", "pillow", "ai-edge-litert", "onnxruntime")


def describe_settings(settings: Settings) -> Record:
    return {field.name: _plain(getattr(settings, field.name)) for field in fields(settings)}


def identify(settings: Settings, job: Job, student: keras.Model) -> Record:
    """Two runs with the same identity are the same run."""
    identity = {k: v for k, v in describe_settings(settings).items() if k not in INCIDENTAL}
    is_named = isinstance(settings.student, str) and not settings.student.endswith(".keras")
    return identity | {
        "teachers": {
            name: _identify_teacher(x, job.student_shape()) for name, x in job.teachers.items()
        },
        "student": settings.student if is_named else fingerprint(student),
        "data": job.catalogue.digest,
    }


def describe_images(images: ImageSet) -> Record:
    return {
        "classes": images.classes,
        "shape": images.training.pixels.shape[1:],
        "labelled": len(images.labelled),
        "unlabelled": len(images.training) - len(images.labelled),
        "validation": len(images.validation),
        "test": len(images.test),
    }


def describe_machine() -> Record:
    versions = {
        name: found.version
        for name in LIBRARIES
        for found in importlib.metadata.distributions(name=name)
    }
    return {
        "versions": {"keras-kd": __version__, "python": platform.python_version(), **versions},
        "backend": keras.backend.backend(),
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }


def _identify_teacher(teacher: Teacher, shape: Shape) -> str:
    """A function has no fingerprint, so its result on a ramp of pixels stands in."""
    ramp = np.linspace(0, 255, math.prod(shape), dtype="float32").reshape(1, *shape)
    fed = ramp if teacher.preprocess is None else teacher.preprocess(to_tensors(ramp))
    return " ".join([fingerprint(teacher.model), *(f"{x:.3f}" for x in np.ravel(fed)[[0, -1]])])


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    value = value.item() if getattr(value, "shape", None) == () else value
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"
