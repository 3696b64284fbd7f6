"""Connects the student, the teachers and the objectives."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from keras_kd.data.source import Source
from keras_kd.graph import hub
from keras_kd.graph.extractor import Selector
from keras_kd.graph.feeding import Feeder
from keras_kd.graph.inputs import input_names
from keras_kd.graph.tracing import declared_inputs, is_readable
from keras_kd.objectives import Objective
from keras_kd.teachers.forms import Form
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.teachers.panel import Panel
from keras_kd.teachers.sharing import require_separate
from keras_kd.teachers.teacher import Teacher
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import preserved_random_state, to_numpy
from keras_kd.training.blueprint import Blueprint
from keras_kd.training.student import OWNER, Student


class Wiring:
    """Reads the models' graphs as soon as it can: at once, or else on the first data.

    Attributes:
        teachers: Empty in a loaded distiller, until they are attached.
        blueprint: What the objectives were built for, or `None` before that.
        chosen_precisions: What `"auto"` settled on for each teacher.
        last_inputs: Some samples of the last data, for export to check its files with.
    """

    def __init__(
        self,
        model: keras.Model,
        objectives: list[Objective],
        precision: str | None,
        features: Sequence[Selector] | None,
        outputs: Sequence[Selector] | None,
    ) -> None:
        self.model = model
        self.feeder = Feeder(model, OWNER)
        self.objectives = objectives
        self.precision = precision
        self.features = features
        self.outputs = outputs
        self.teachers: dict[str, Teacher] = {}
        self.blueprint: Blueprint | None = None
        self.chosen_precisions: dict[str, str] = {}
        self.last_inputs: Nested = None
        self.reads_maps = any(objective.reads_maps for objective in objectives)
        self._student: Student | None = None
        self._panel: Panel | None = None

    @property
    def student(self) -> Student:
        assert self._student is not None
        return self._student

    @property
    def panel(self) -> Panel:
        if self._panel is None:
            raise ValueError(
                "The distiller must have its teachers for this. A loaded one holds only their "
                "fingerprints: call `attach_teachers(...)` first."
            )
        return self._panel

    @property
    def forms(self) -> list[Form]:
        return list(self._panel.forms.values()) if self._panel else []

    @property
    def traced_inputs(self) -> Nested:
        return self._student.graph.inputs if self._student else None

    @property
    def supports_jit(self) -> bool:
        teachers = self._panel.teachers.values() if self._panel else ()
        return all(teacher.supports_jit for teacher in teachers)

    def data_names(self) -> tuple[list[str], list[str]]:
        """The names by which the models take their inputs, and those of the student's outputs."""
        models = [self.model, *(teacher.model for teacher in self.teachers.values())]
        inputs = [
            name for m in models if is_readable(m) for name in input_names(declared_inputs(m))
        ]
        outputs = self._student.layout.outputs if self._student else ()
        return inputs, [output.name for output in outputs] or [""]

    def set_teachers(self, teachers: dict[str, Teacher]) -> None:
        for name, teacher in teachers.items():
            require_separate(self.model, teacher.model, name)
        if self.blueprint is not None:
            teachers = self.blueprint.recognise(teachers)
        self.teachers, self._panel = teachers, None
        sample = self.feeder.blank_sample()
        has_graphs = is_readable(self.model) and all(
            is_readable(t.model) for t in teachers.values()
        )
        if has_graphs or (sample is not None and self._teachers_accept(sample)):
            self.connect(sample)

    def connect(self, sample: Nested) -> None:
        """Reads whatever has not been read yet."""
        with preserved_random_state():
            if self._student is None:
                self._student = Student(
                    self.model, sample, self.features, self.outputs, self.reads_maps
                )
            if self._panel is None and self.teachers:
                self._panel = self._open_panel(sample)

    def read(
        self, x: Any, y: Nested = None, weights: Nested = None, batch_size: int | None = None
    ) -> Source:
        """Opens data, and connects the models with its first samples if they need them."""
        source = Source(x, y, weights, batch_size, self.data_names())
        self.take_note_of(source.sample().x)
        return source

    def take_note_of(self, x: Nested) -> None:
        self.connect(x)
        self.last_inputs = x

    def view_of(self, x: Nested) -> Nested:
        """What the teachers see of a batch outside training, in arrays."""
        self._require_known_size(x)
        return to_numpy(self.student.view(x, training=False))

    def refresh(self) -> None:
        """Notices what the user has changed in the models since the last run."""
        panel = self.panel
        for name, teacher in self.teachers.items():
            require_separate(self.model, teacher.model, name)
        panel.refresh()
        self.blueprint = Blueprint.of(self.student.layout, panel.teachers)

    def build_objectives(self, blueprint: Blueprint) -> list[str]:
        """Returns a warning for whatever they left out."""
        layouts = {name: teacher.layout for name, teacher in blueprint.teachers.items()}
        notes = [note for x in self.objectives for note in x.attach(blueprint.student, layouts)]
        if not any(objective.needs for objective in self.objectives):
            raise ValueError(f"`method` must leave something to distil. {' '.join(notes)}")
        for objective in self.objectives:
            if objective.needs:
                objective.weighting.require_teachers(len(objective.needs))
            objective.built = True
        self.blueprint = blueprint
        return notes

    def _open_panel(self, sample: Nested) -> Panel:
        student = self.student
        is_opaque = not all(is_readable(teacher.model) for teacher in self.teachers.values())
        view = student.view(sample, training=False) if is_opaque else None
        reads = {
            "reads_maps": self.reads_maps,
            "reads_outputs": any(objective.reads_outputs for objective in self.objectives),
        }
        teachers = {
            name: FrozenTeacher(name, teacher, view, student.layout.outputs, **reads)
            for name, teacher in self.teachers.items()
        }
        blueprint = Blueprint.of(student.layout, teachers)
        if self.blueprint is None:
            for note in self.build_objectives(blueprint):
                warnings.warn(note, skip_file_prefixes=(str(Path(__file__).parents[1]),))
        else:
            self.blueprint.require_same_taps(blueprint)
        for name, teacher in teachers.items():
            keys = (key for objective in self.objectives for key in objective.needs.get(name, ()))
            teacher.needs = list(dict.fromkeys(keys))
        return Panel(teachers, self.precision)

    def _require_known_size(self, x: Nested) -> None:
        """Images are resized for the student only where a teacher explains their size."""
        own = self.feeder.image_shape
        if (
            own is None
            or getattr(x, "ndim", 0) != 4
            or not is_readable(self.model)
            or hub.is_image_task(self.model)
        ):
            return
        shapes = [own, *(teacher.feeder.image_shape for teacher in self.panel.teachers.values())]
        if not any(
            shape and all(shape[i] in (None, x.shape[i]) for i in (1, 2)) for shape in shapes
        ):
            raise ValueError(
                f"`x` must hold images of the student's size, {own[1:3]}, or of a teacher's. "
                f"Received: shape {x.shape[1:]}"
            )

    def _teachers_accept(self, sample: Nested) -> bool:
        try:
            for name, teacher in self.teachers.items():
                if not is_readable(teacher.model):
                    feeder = Feeder(teacher.model, name, teacher.preprocess)
                    with preserved_random_state():
                        teacher.model(feeder(sample), training=False)
        except Exception:
            # They may need more than the student's inputs. Real data will settle it, or raise.
            return False
        return True
