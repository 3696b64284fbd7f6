"""The opened teachers and images of a run, and the student that suits them."""

import itertools
from pathlib import Path

import keras

from keras_kd import models
from keras_kd.arguments import unknown_name
from keras_kd.data.images.decoding import Shape, native_size
from keras_kd.data.images.image_set import ImageSet, load_images
from keras_kd.data.images.opening import open_catalogue
from keras_kd.files import Location
from keras_kd.graph import hub
from keras_kd.graph.feeding import Feeder
from keras_kd.graph.tracing import is_readable
from keras_kd.messages import Reporter
from keras_kd.models.applications import application_names, build_application
from keras_kd.workflow.loading import import_custom_objects, load_keras_file, load_teachers
from keras_kd.workflow.settings import Inputs, Settings, is_location

Size = tuple[int, int]
USUAL_SIZE = (224, 224)
SIZED_IMAGES = 32


class Job:
    """Works out from the teachers and the images what a run's settings leave open.

    Attributes:
        units: The teachers' outputs: one for each class, or a single one for two classes.
    """

    def __init__(self, inputs: Inputs, unlabelled: Location | None = None) -> None:
        self.inputs = inputs
        self.catalogue = open_catalogue(inputs.data, inputs.classes, unlabelled)
        self.custom = import_custom_objects(inputs.imports)
        self.teachers = load_teachers(inputs, self.custom)
        named = {name: teacher.model for name, teacher in self.teachers.items()}
        is_binary = len(self.catalogue.classes) == 2 and 1 in map(_units, named.values())
        self.units = 1 if is_binary else len(self.catalogue.classes)
        for name, model in named.items():
            self._require_units(name, model)

        self._teacher_sizes = [size for model in named.values() if (size := own_size(model))]
        shapes = [Feeder(model, name).image_shape for name, model in named.items()]
        self._channels = next((shape[3] for shape in shapes if shape and shape[3]), 3)
        if self._channels not in (1, 3):
            raise ValueError(
                f"`teachers` must take grey or RGB images, channels last. Received: {shapes}"
            )
        first = itertools.islice(self.catalogue.splits["train"].pictures(), SIZED_IMAGES)
        self._native_sizes = {size for picture in first if (size := native_size(picture))}

    def student_shape(self) -> Shape:
        """The smallest teacher's size, unless the images are all of one smaller size."""
        sizes = self._teacher_sizes or [USUAL_SIZE]
        if len(self._native_sizes) == 1:
            sizes = [*sizes, *self._native_sizes]
        return (*(self.inputs.size or min(sizes, key=_area)), self._channels)

    def open_student(self, settings: Settings) -> keras.Model:
        given = settings.student
        is_name = isinstance(given, str) and not Path(given).is_file()
        if is_name and given in application_names():
            return build_application(given, self.units, self.student_shape(), settings.pretrained)
        if is_name and given not in models.BY_NAME:
            raise unknown_name("student", given, [*models.BY_NAME, *application_names()])
        if settings.pretrained:
            raise ValueError(
                "`pretrained` needs a student named in `keras.applications`; a file brings its own "
                f"weights. Received: {given}"
            )
        if is_name:
            return models.get(given)(self.units, self.student_shape())
        student = (
            load_keras_file("student", Path(given), self.custom) if is_location(given) else given
        )
        if not (isinstance(student, keras.Model) and student.built):
            raise ValueError(
                f"`student` must be a name, a file or a built model. Received: {given}"
            )
        self._require_units("`student`", student)
        if settings.size and own_size(student) not in (None, settings.size):
            raise ValueError(
                f"`image_size` must be the student's own, {own_size(student)}, or be left out. "
                f"Received: {settings.size}"
            )
        return student

    def load_images(self, student: keras.Model, cache: Path, reporter: Reporter) -> ImageSet:
        """At the student's size, or at a larger teacher's where the images have that detail."""
        size = own_size(student) or self.student_shape()[:2]
        if own_size(student) and max(map(_area, self._native_sizes), default=0) > _area(size):
            size = max([size, *self._teacher_sizes], key=_area)
        for note in self.catalogue.notes:
            reporter.say(note)
        shape = (*size, self._channels)
        return load_images(self.catalogue, shape, self.inputs.seed, cache, reporter)

    def _require_units(self, name: str, model: keras.Model) -> None:
        if _units(model) not in (None, self.units):
            raise ValueError(
                f"{name} must have an output for each of the {len(self.catalogue.classes)} classes "
                f"of `data`, such as {self.catalogue.classes[:5]}. Received: {_units(model)} "
                "outputs. If the models know further classes, list them all in `classes`."
            )


def own_size(model: keras.Model) -> Size | None:
    if size := getattr(hub.image_converter(model), "image_size", None):
        return size[0], size[1]
    shape = Feeder(model, model.name).image_shape
    return (shape[1], shape[2]) if shape and shape[1] and shape[2] else None


def _units(model: keras.Model) -> int | None:
    is_plain = is_readable(model) and len(model.outputs) == 1 and len(model.outputs[0].shape) == 2
    return model.outputs[0].shape[1] if is_plain else None


def _area(size: Size) -> int:
    return size[0] * size[1]
