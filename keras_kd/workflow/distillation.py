"""A whole run: check the teachers, distil, train a baseline, compare, export and report."""

import contextlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_kd.devices import Devices
from keras_kd.devices.choice import all_devices
from keras_kd.distiller import MultiTeacherDistiller
from keras_kd.export.formats import FORMATS
from keras_kd.export.verified import require_backend
from keras_kd.graph.layers import private_copy
from keras_kd.messages import Reporter
from keras_kd.teachers.teacher import Teacher
from keras_kd.workflow import checking, description, planning, report
from keras_kd.workflow.checkpoints import Checkpoints, History, best_epoch
from keras_kd.workflow.comparison import Measured, compare
from keras_kd.workflow.exporting import export_run
from keras_kd.workflow.job import Job
from keras_kd.workflow.measures import Classifier
from keras_kd.workflow.result import RunResult
from keras_kd.workflow.run_folder import (
    CLASSES,
    REPORT,
    RESULTS,
    Record,
    RunFolder,
    read_record,
    write_json,
    write_text,
)
from keras_kd.workflow.settings import Settings
from keras_kd.workflow.training import Alone, Recipe

SAMPLE_IMAGES = 8


def distill(*, verbose: int = 1, **arguments: Any) -> RunResult:
    """Goes from teachers and images to a verified student and a report. Call it again to resume.

    Args:
        verbose: 0 for silence, 1 for progress bars, 2 for lines only.
        **arguments: The fields of `keras_kd.workflow.settings.Settings`, of which `teachers`,
            `student`, `data` and `out` are required.
    """
    return run(Settings(**arguments), Reporter(verbose))


def run(settings: Settings, reporter: Reporter) -> RunResult:
    """Every worker calls this. They all distil, and the chief does the rest."""
    folder = RunFolder(Path(settings.out))
    folder.require_usable()
    for format in settings.formats:
        require_backend(format)
    devices = all_devices()
    reporter = reporter if devices.worker == 0 else Reporter(0)
    job = Job(settings, settings.unlabelled)
    keras.utils.set_random_seed(settings.seed)
    student = job.open_student(settings)
    identity = description.identify(settings, job, student)
    with devices.watching_workers(), contextlib.ExitStack() as held:
        devices.on_chief(lambda: held.enter_context(folder.held()))
        devices.together(folder.require_shared)
        folder.require_same(identity)
        if folder.is_finished:
            reporter.say(f"The run in {folder.path} is already finished.")
        else:
            weights = student.get_weights()
            try:
                _Run(settings, job, student, folder, devices, reporter).finish(identity)
            except BaseException:
                # The same model can then be handed in again to resume.
                student.set_weights(weights)
                raise
    student.load_weights(folder.path / FORMATS["keras"].file_name)
    return RunResult(folder.path, read_record(folder.path / RESULTS), student)


class _Run:
    def __init__(
        self,
        settings: Settings,
        job: Job,
        student: keras.Model,
        folder: RunFolder,
        devices: Devices,
        reporter: Reporter,
    ) -> None:
        self.settings, self.job, self.folder, self.reporter = settings, job, folder, reporter
        self.devices = devices
        self.distiller = self._distiller_of(student)
        if devices.workers > 1:
            # The rest then find the images decoded.
            devices.on_chief(lambda: job.load_images(student, folder.work, reporter))
        self.images = job.load_images(student, folder.work, reporter)
        self.student = self._classifier("the student", Teacher(student))
        self.recipe = Recipe(settings, self.student, self.images)
        self.students: dict[str, Measured] = {}
        self.histories: dict[str, History] = {}

    def finish(self, identity: Record) -> None:
        self.devices.on_chief(lambda: self.folder.record or self._begin(identity))
        self.folder.require_shared()
        self.devices.together(lambda: self.folder.require_same(identity))
        untrained = self.student.model.get_weights()
        self._distil()
        self.devices.on_chief(lambda: self._conclude(untrained))

    def _distiller_of(self, student: keras.Model) -> MultiTeacherDistiller:
        method, precision = self.settings.method, self.settings.teacher_precision
        return MultiTeacherDistiller(
            student, self.job.teachers, method, teacher_precision=precision
        )

    def _begin(self, identity: Record) -> Record:
        """The folder stays free for other settings until the teachers have passed."""
        check = checking.examine(self.distiller, self.images, self.reporter)
        complaint = checking.complaint(check)
        if complaint and not self.settings.allow_weak_teachers:
            raise ValueError(f"{complaint}\nTo go on as it is, set `allow_weak_teachers`.")
        views = planning.choose_views(self.recipe)
        self.reporter.say(planning.describe_plan(self.recipe, views, check.seconds))
        precisions = self.distiller.chosen_precisions
        return self.folder.note(
            identity=identity, check=asdict(check), views=views, precisions=precisions
        )

    def _distil(self) -> None:
        if self._is_trained("student"):
            return
        count = self.devices.count
        self.reporter.say(f"Distilling on {count} devices." if count > 1 else "Distilling.")
        with self.devices.scope():
            # The user's own model stays on one device, where it is measured and exported.
            copy = private_copy(self.student.model) if count > 1 else None
            distiller = self.distiller if copy is None else self._distiller_of(copy)
            distiller.chosen_precisions.update((self.folder.record or {})["precisions"])
            data = planning.training_data(distiller, self.recipe, self.folder, self.reporter)
        checkpoints = Checkpoints(self.folder.work / "student", distiller.student)
        self.recipe.train(distiller, data, checkpoints, self.devices, self.reporter)

    def _conclude(self, untrained: list[np.ndarray]) -> None:
        model = self.student.model
        if self.settings.baseline:
            if not self._is_trained("baseline"):
                self.reporter.say("Training the student alone.")
                model.set_weights(untrained)
                data = self.recipe.views(self.images.labelled)
                self.recipe.train(
                    Alone(model), data, self._checkpoints("baseline"), Devices(), self.reporter
                )
            self._measure_best("baseline")
        self._measure_best("student")
        results = self._results()
        write_text(self.folder.path / CLASSES, "".join(f"{x}\n" for x in self.images.classes))
        write_text(self.folder.path / REPORT, report.render(results, self.images.scored.pixels))
        write_json(self.folder.path / RESULTS, results)

    def _checkpoints(self, name: str) -> Checkpoints:
        return Checkpoints(self.folder.work / name, self.student.model)

    def _is_trained(self, name: str) -> bool:
        return len(self._checkpoints(name).history) >= self.settings.epochs

    def _measure_best(self, name: str) -> None:
        checkpoints = self._checkpoints(name)
        checkpoints.restore_best()
        # The student leads, in the results and in the report.
        self.histories = {name: checkpoints.history} | self.histories
        self.students = {name: self.student.measure(self.images.scored)} | self.students

    def _results(self) -> Record:
        self.reporter.say("Exporting the student, and measuring the models.")
        images, formats = self.images, self.settings.all_formats
        files = export_run(self.distiller, self.student, images, self.folder.path, formats)
        teachers = {
            name: self._classifier(name, teacher).measure(images.scored)
            for name, teacher in self.job.teachers.items()
        }
        settings = description.describe_settings(self.settings)
        return {
            **(self.folder.record or {}),
            "settings": settings | {"learning_rate": self.recipe.learning_rate},
            **description.describe_machine(),
            "data": description.describe_images(images),
            **compare(images, teachers, self.students, self.distiller.objectives[0].weighting),
            "files": files,
            "best_epoch": {name: best_epoch(history) for name, history in self.histories.items()},
            "history": self.histories,
        }

    def _classifier(self, name: str, teacher: Teacher) -> Classifier:
        sample = self.images.validation.pixels[:SAMPLE_IMAGES]
        return Classifier(name, teacher, self.job.units, sample)
