"""A whole run: check the teachers, distil, train a baseline, compare, export and report."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras

from keras_kd.distiller import MultiTeacherDistiller
from keras_kd.export.formats import FORMATS
from keras_kd.export.verified import require_backend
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
    folder = RunFolder(Path(settings.out))
    folder.require_usable()
    for format in settings.formats:
        require_backend(format)
    job = Job(settings, settings.unlabelled)
    keras.utils.set_random_seed(settings.seed)
    student = job.open_student(settings)
    identity = description.identify(settings, job, student)
    with folder.held():
        folder.require_same(identity)
        if folder.is_finished:
            reporter.say(f"The run in {folder.path} is already finished.")
            student.load_weights(folder.path / FORMATS["keras"].file_name)
            return RunResult(folder.path, folder.record or {}, student)
        weights = student.get_weights()
        try:
            results = _Run(settings, job, student, folder, reporter).finish(identity)
        except BaseException:
            # The same model can then be handed in again to resume.
            student.set_weights(weights)
            raise
    return RunResult(folder.path, results, student)


class _Run:
    def __init__(
        self,
        settings: Settings,
        job: Job,
        student: keras.Model,
        folder: RunFolder,
        reporter: Reporter,
    ) -> None:
        self.settings, self.job, self.folder, self.reporter = settings, job, folder, reporter
        self.distiller = MultiTeacherDistiller(
            student, job.teachers, settings.method, teacher_precision=settings.teacher_precision
        )
        self.images = job.load_images(student, folder.work, reporter)
        self.student = self._classifier("the student", Teacher(student))
        self.recipe = Recipe(settings, self.student, self.images)
        self.students: dict[str, Measured] = {}
        self.histories: dict[str, History] = {}

    def finish(self, identity: Record) -> Record:
        record = self.folder.record or self._begin(identity)
        self.distiller.chosen_precisions.update(record["precisions"])
        untrained = self.student.model.get_weights()
        self._train("student", "Distilling.", self._distil)
        if self.settings.baseline:
            distilled = self.student.model.get_weights()
            self.student.model.set_weights(untrained)
            self._train("baseline", "Training the student alone.", self._train_alone)
            self.student.model.set_weights(distilled)
        results = self._results()
        write_text(self.folder.path / CLASSES, "".join(f"{x}\n" for x in self.images.classes))
        write_text(self.folder.path / REPORT, report.render(results, self.images.scored.pixels))
        write_json(self.folder.path / RESULTS, results)
        return results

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

    def _train(self, name: str, message: str, train: Callable[[Checkpoints], None]) -> None:
        checkpoints = Checkpoints(self.folder.work / name, self.student.model)
        if len(checkpoints.history) < self.settings.epochs:
            self.reporter.say(message)
            train(checkpoints)
        checkpoints.restore_best()
        self.histories[name] = checkpoints.history
        self.students[name] = self.student.measure(self.images.scored)

    def _distil(self, checkpoints: Checkpoints) -> None:
        data = planning.training_data(self.distiller, self.recipe, self.folder, self.reporter)
        self.recipe.train(self.distiller, data, checkpoints, self.reporter)

    def _train_alone(self, checkpoints: Checkpoints) -> None:
        model = Alone(self.student.model)
        self.recipe.train(
            model, self.recipe.views(self.images.labelled), checkpoints, self.reporter
        )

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
