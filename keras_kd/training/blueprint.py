"""What a saved distiller knows of its teachers: enough to rebuild its adapters and to know them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from keras_kd.graph.layout import Layout
from keras_kd.teachers.fingerprint import fingerprint
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.teachers.teacher import Teacher


@dataclass(frozen=True)
class TeacherRecord:
    fingerprint: str
    has_preprocess: bool
    layout: Layout


@dataclass(frozen=True)
class Blueprint:
    student: Layout
    teachers: dict[str, TeacherRecord]

    @classmethod
    def of(cls, student: Layout, teachers: Mapping[str, FrozenTeacher]) -> "Blueprint":
        records = {
            name: TeacherRecord(t.fingerprint, t.feeder.preprocess is not None, t.layout)
            for name, t in teachers.items()
        }
        return cls(student, records)

    def to_dict(self) -> dict[str, Any]:
        # A list, since the teachers' order decides which adapter is whose.
        teachers = [{"name": name} | asdict(record) for name, record in self.teachers.items()]
        return {"student": asdict(self.student), "teachers": teachers}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Blueprint":
        teachers = {
            t["name"]: TeacherRecord(
                t["fingerprint"], t["has_preprocess"], Layout.from_dict(t["layout"])
            )
            for t in fields["teachers"]
        }
        return cls(Layout.from_dict(fields["student"]), teachers)

    def recognise(self, teachers: Mapping[str, Teacher]) -> dict[str, Teacher]:
        """The given teachers in the recorded order, if they are the recorded ones."""
        if set(teachers) != set(self.teachers):
            raise ValueError(
                f"`teachers` must be those that the distiller was made with, "
                f"{list(self.teachers)}. Received: {list(teachers)}"
            )
        for name, record in self.teachers.items():
            if fingerprint(teachers[name].model) != record.fingerprint:
                raise ValueError(
                    f"{name} must be the teacher that the distiller was made with. Received a "
                    "model with other weights, and so another fingerprint. Check their order."
                )
            if (teachers[name].preprocess is not None) != record.has_preprocess:
                raise ValueError(
                    f"{name} must have the `preprocess` that the distiller was made with: "
                    f"{'a function' if record.has_preprocess else None}. "
                    f"Received: preprocess={teachers[name].preprocess!r}"
                )
        return {name: teachers[name] for name in self.teachers}

    def require_same_taps(self, other: "Blueprint") -> None:
        for name, record in self.teachers.items():
            ours, theirs = record.layout, other.teachers[name].layout
            before, now = ([(t.index, t.shape) for t in x.outputs + x.taps] for x in (ours, theirs))
            if before != now:
                raise ValueError(
                    f"{name} must have the `output` and `features` that the distiller was made "
                    f"with, {[tap.name for tap in ours.outputs + ours.taps]}. "
                    f"Received: {[tap.name for tap in theirs.outputs + theirs.taps]}"
                )
