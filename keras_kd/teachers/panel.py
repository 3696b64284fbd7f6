"""All the teachers of one distiller."""

from collections.abc import Sequence

import keras

from keras_kd.data.arrays import take_samples
from keras_kd.devices import current_devices
from keras_kd.messages import Reporter
from keras_kd.tasks.task import Task
from keras_kd.teachers.fingerprint import fingerprint
from keras_kd.teachers.forms import Arrays, Form
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.teachers.precision import build_form, choose_form
from keras_kd.teachers.signals import MapStatistics
from keras_kd.tensors import Nested, Tensor

MEASURED_SAMPLES = 64
Statistics = dict[str, dict[str, MapStatistics]]


class Panel:
    """Keeps each teacher in the form that it runs in."""

    def __init__(self, teachers: dict[str, FrozenTeacher], precision: str | None) -> None:
        self.teachers = teachers
        self.precision = precision
        self.forms: dict[str, Form] = {}

    def refresh(self) -> None:
        """Notices what the user changed since the forms copied the teachers' weights."""
        for name, teacher in self.teachers.items():
            if (current := fingerprint(teacher.model)) != teacher.fingerprint:
                teacher.fingerprint = current
                self.forms.pop(name, None)

    def observe_heads(self, x: Nested) -> None:
        for teacher in self.teachers.values():
            teacher.extractor.observe_heads(take_samples(x, slice(MEASURED_SAMPLES)))

    def require_tasks(self, tasks: Sequence[Task]) -> None:
        for name, teacher in self.teachers.items():
            for task, head in zip(tasks, teacher.extractor.heads, strict=True):
                if head.activation and head.activation == task.foreign_activation:
                    raise ValueError(
                        f"{name} must do the student's task, {task.description}. "
                        f"Received a teacher that ends in a {head.activation}."
                    )

    def measure(self, x: Nested) -> Statistics:
        """The statistics of the maps and the centred outputs, free of any lower precision."""
        x = take_samples(x, slice(MEASURED_SAMPLES))
        statistics = {}
        for name, teacher in self.teachers.items():
            form = self.forms.get(name)
            if form is None or form.precision not in (None, "float32"):
                form = Form(teacher, None)
            if self.precision is None:
                self.forms[name] = form
            measured = {
                key: MapStatistics.of(
                    value if key.startswith("map") else value - value.mean(axis=0)
                )
                for key, value in form.infer(x).items()
            }
            agreed = current_devices().agree(measured)
            statistics[name] = {key: MapStatistics(*pair) for key, pair in agreed.items()}
        return statistics

    def build_forms(self, x: Nested, chosen: dict[str, str], reporter: Reporter) -> None:
        """Builds the missing forms. `"auto"` follows `chosen`, and adds its new choices to it."""
        for name, teacher in self.teachers.items():
            precision = (
                chosen.get(name, self.precision) if self.precision == "auto" else self.precision
            )
            if name in self.forms and self.forms[name].precision == precision:
                continue
            if precision != "auto":
                self.forms[name] = build_form(teacher, precision, x)
                continue
            self.forms[name], report = choose_form(teacher, x)
            if (devices := current_devices()).workers > 1:
                # Their timings differ, and they must all make the same variables.
                precision, report = devices.agree((self.forms[name].precision, report))
                self.forms[name] = build_form(teacher, precision, x)
            reporter.say(report)
            if (choice := self.forms[name].precision) is not None:
                chosen[name] = choice

    def variables(self) -> list[keras.Variable]:
        """What a step reads: the forms, and the original heads that features go through."""
        graphs = [form.graph for form in self.forms.values()]
        calls = []
        for teacher in self.teachers.values():
            extractor = teacher.extractor
            if teacher.layout.has_head:
                calls += extractor.graph.path(extractor.sources, list(extractor.taps.values())[-1:])
        variables = [v for graph in graphs for v in graph.variables()]
        variables += [v for call in calls if call.is_layer for v in call.operation.variables]
        return list({id(variable): variable for variable in variables}.values())

    def run(self, x: Nested) -> dict[str, dict[str, Tensor]]:
        return {name: form(x) for name, form in self.forms.items()}

    def infer(self, x: Nested) -> dict[str, Arrays]:
        return {name: form.infer(x) for name, form in self.forms.items()}


def output_variance(statistics: Statistics) -> float:
    entries = [entry for teacher in statistics.values() for entry in teacher.items()]
    variances = [measured.scale**2 for key, measured in entries if key.startswith("output")]
    return sum(variances) / len(variances)
