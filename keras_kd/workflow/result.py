"""A finished run, and the wording of its figures that the terminal and the report share."""

from dataclasses import dataclass
from pathlib import Path

import keras

from keras_kd.messages import format_size, format_table
from keras_kd.workflow.run_folder import REPORT, Record

MODEL_COLUMNS = ("Model", "Accuracy", "Parameters", "Weights", "Latency, 2 images")
FILE_COLUMNS = ("File", "Accuracy", "Size", "Latency, 2 images", "Differs from the student by")
TITLES = {"ensemble": "Ensemble", "baseline": "Student, alone", "student": "Student, distilled"}


@dataclass(frozen=True)
class RunResult:
    """`results` is what `results.json` holds. `student` has the best epoch's weights."""

    folder: Path
    results: Record
    student: keras.Model

    @property
    def export_errors(self) -> list[str]:
        return [file["error"] for file in self.results["files"].values() if "error" in file]

    def __str__(self) -> str:
        parts = [
            format_table(MODEL_COLUMNS, model_rows(self.results)),
            format_table(FILE_COLUMNS, file_rows(self.results["files"])),
            "\n".join(verdict(self.results)),
            f"The files are in {self.folder}. Open {self.folder / REPORT} for the report.",
        ]
        return "\n\n".join(parts)


def model_rows(results: Record) -> list[tuple[str, ...]]:
    models = list(results["teachers"].items())
    shown = TITLES.keys() & results.keys() - ({"ensemble"} if len(models) == 1 else set())
    models += [(title, results[key]) for key, title in TITLES.items() if key in shown]
    return [
        (name, f"{m['accuracy']:.1%}", f"{m['parameters']:,}", format_size(m["size"]), _latency(m))
        for name, m in models
    ]


def file_rows(files: dict[str, Record]) -> list[tuple[str, ...]]:
    return [
        (
            name,
            f"{file['accuracy']:.1%}" if "accuracy" in file else "",
            format_size(file["size"]),
            _latency(file) if "latency" in file else "",
            f"{file['difference']:.2%}",
        )
        for name, file in files.items()
        if "error" not in file
    ]


def verdict(results: Record) -> list[str]:
    data, gaps = results["data"], results["student_minus"]
    split = "test" if data["test"] else "validation"
    teachers = "teacher" if len(results["teachers"]) == 1 else "teachers' ensemble"
    lines = [
        f"The student is right on {results['student']['accuracy']:.1%} of {data[split]:,} {split} "
        f"images: {_points(gaps['ensemble'])} against the {teachers}."
    ]
    if "baseline" in gaps:
        lines.append(
            f"Distillation changed its accuracy by {_points(gaps['baseline'])}, against training "
            "alone with the same labelled images, steps and seed."
        )
    if split == "validation":
        lines.append("These images also chose the best epoch, so the figure may be a little high.")
    return lines


def _points(gap: Record) -> str:
    return f"{100 * gap['accuracy']:+.1f} points (±{100 * gap['margin']:.1f})"


def _latency(figures: Record) -> str:
    return f"{1000 * figures['latency']:.2f} ms"
