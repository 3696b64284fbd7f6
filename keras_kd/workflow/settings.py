"""What a run is asked to do. It imports no Keras, so that the command refuses mistakes at once."""

import numbers
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keras_kd.arguments import require_count, require_positive, unknown_name
from keras_kd.export.formats import require_installed
from keras_kd.files import Location
from keras_kd.teachers import scaling

METHODS = [
    "aekd",
    "attention",
    "aver",
    "best",
    "ca_mkd",
    "dist",
    "dkd",
    "ebkd",
    "fitnet",
    "fsp",
    "kd",
    "rkd",
    "similarity",
    "standardized",
]
PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")
OPTIMIZERS = ("adamw", "muon")
AUGMENTATIONS = ("crop", "flip", "randaugment", "mixup", "cutmix")
LARGEST_SEED = 2**31 - 1
LARGEST_SIDE = 4096
PRESET = re.compile(r"\w+://.+|\w+(\.\d\w*)?")


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The teachers and the images.

    Attributes:
        teachers: A list, or a dict by name, of `.keras` files, SavedModel folders, keras-hub
            presets, Keras models or `kd.Teacher`s.
        data: Class folders, an `.npz` file or a dict like one, or a tfds name or prepared folder.
        classes: The class names in the order of the teachers' outputs, or a text file of them.
        preprocess: By teacher's name, the pixels that it expects, such as `"0..1"`.
        imports: Modules or `.py` files that define the models' custom layers.
        image_size: The student's, as one side or `(height, width)`.
    """

    teachers: Any
    data: Any
    classes: Location | Sequence[str] | None = None
    preprocess: Mapping[str, str] = field(default_factory=dict)
    imports: Sequence[str] = ()
    image_size: int | Sequence[int] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self._as_list("imports")
        if not self.named_teachers:
            raise ValueError("`teachers` must hold at least one model. Received: none")
        for teacher in self.named_teachers.values():
            require_exists("teachers", teacher, unless=PRESET)
        require_exists("data", self.data, unless=re.compile(r"[a-z0-9_]+(/[\w.]+)?(:[\d.*]+)?"))
        require_exists("classes", self.classes)
        for name, key in self.preprocess.items():
            _require_among("preprocess", [name], list(self.named_teachers))
            _require_among("preprocess", [key], list(scaling.BY_KEY))
        if self.image_size is not None:
            sides = [require_count("image_size", side) for side in self._as_list("image_size")]
            if len(sides) not in (1, 2) or max(sides) > LARGEST_SIDE:
                raise ValueError(
                    f"`image_size` must be one side or two, up to {LARGEST_SIDE}. Received: {sides}"
                )
        require_seed(self.seed)

    @property
    def size(self) -> tuple[int, int] | None:
        sides = self.image_size
        return (sides[0], sides[-1]) if isinstance(sides, Sequence) else None

    @property
    def named_teachers(self) -> dict[str, Any]:
        """A file or a preset is called by its last part, and a model by its position."""
        if isinstance(self.teachers, Mapping):
            return dict(self.teachers)
        named: dict[str, Any] = {}
        for position, teacher in enumerate(_listed(self.teachers)):
            stem = Path(teacher).name.removesuffix(".keras") if is_location(teacher) else None
            name = stem or f"teacher_{position}"
            named[f"{name}_{position}" if name in named else name] = teacher
        return named

    def _as_list(self, argument: str) -> list[Any]:
        object.__setattr__(self, argument, _listed(getattr(self, argument)))
        return getattr(self, argument)


@dataclass(frozen=True, kw_only=True)
class Settings(Inputs):
    """A whole run.

    Attributes:
        student: A name in `kd.models` or `keras.applications`, a `.keras` file, or a model, which
            is trained in place.
        out: The run's folder.
        method: One or more names in `kd.methods`.
        optimizer: One of `OPTIMIZERS`.
        learning_rate: The peak. Left out, it is lower for a student that comes with weights.
        pretrained: Whether a student of `keras.applications` starts from its ImageNet weights.
        unlabelled: A folder of further images, on which only the teachers teach.
        augment: Any of `AUGMENTATIONS`, with at most one of mixup and CutMix.
        views: How many to store, or 0 to run the teachers at every step. Left out, it is chosen.
        baseline: Whether to train the student alone too, with the same steps and seed.
        formats: Those to export besides `"keras"` and `"tf_saved_model"`.
        allow_weak_teachers: Whether to go on when a teacher is at chance.
    """

    student: Any
    out: Location
    epochs: int = 30
    method: str | Sequence[str] = "ca_mkd"
    batch_size: int = 64
    optimizer: str = "adamw"
    learning_rate: float | None = None
    pretrained: bool = False
    unlabelled: Location | None = None
    augment: Sequence[str] = ("crop", "flip")
    views: int | None = None
    teacher_precision: str = "auto"
    baseline: bool = False
    formats: Sequence[str] = ()
    allow_weak_teachers: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_exists("student", self.student, unless=re.compile(r"\w+"))
        require_exists("unlabelled", self.unlabelled)
        require_count("epochs", self.epochs)
        require_count("batch_size", self.batch_size)
        if self.learning_rate is not None:
            require_positive("learning_rate", self.learning_rate)
        if self.views not in (None, 0):
            require_count("views", self.views)
        _require_among("method", self._as_list("method") or [None], METHODS)
        _require_among("optimizer", [self.optimizer], OPTIMIZERS)
        _require_among("teacher_precision", [self.teacher_precision], PRECISIONS)
        _require_among("augment", self._as_list("augment"), AUGMENTATIONS)
        if {"mixup", "cutmix"} <= set(self.augment):
            raise ValueError(f"`augment` must not mix in two ways. Received: {self.augment}")
        for name in self._as_list("formats"):
            require_installed("formats", name)

    @property
    def mix(self) -> str | None:
        return next((name for name in ("mixup", "cutmix") if name in self.augment), None)

    @property
    def all_formats(self) -> list[str]:
        return list(dict.fromkeys(["keras", "tf_saved_model", *self.formats]))


def is_location(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def require_seed(seed: object) -> None:
    if not (isinstance(seed, numbers.Integral) and 0 <= int(seed) <= LARGEST_SEED):
        raise ValueError(f"`seed` must be an integer from 0 to {LARGEST_SEED}. Received: {seed!r}")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _require_among(argument: str, values: Sequence[object], known: Sequence[str]) -> None:
    for value in values:
        if value not in known:
            raise unknown_name(argument, value, known)


def require_exists(argument: str, value: Any, unless: re.Pattern[str] | None = None) -> None:
    """`unless` matches the names that are looked up elsewhere than on the disk."""
    is_name = unless is not None and isinstance(value, str) and unless.fullmatch(value)
    if is_location(value) and not is_name and not Path(value).exists():
        raise FileNotFoundError(f"`{argument}` must exist. Received: {value}")
