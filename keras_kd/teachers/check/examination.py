"""Runs the teachers over labelled samples, and writes the report."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from keras_kd.data import arrays
from keras_kd.data.source import Batch, Source
from keras_kd.tasks.regression import Regression
from keras_kd.tasks.task import Task
from keras_kd.teachers.check import causes
from keras_kd.teachers.check.grading import Grade, answers, beliefs, distance
from keras_kd.teachers.check.report import CheckReport, TeacherCheck
from keras_kd.teachers.forms import Arrays
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.teachers.panel import Panel
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import compile_inference, to_numpy, to_tensors
from keras_kd.tensors.resize import resize

BATCH_SIZE = 32
DIAGNOSED_SAMPLES = 256
# Data that is sorted by class needs samples from all over it, but reading all of it may take hours.
LONGEST_STRIDE = 64
ENSEMBLE = ""
NO_CAUSE = (None, None)


def spread_batches(source: Source, samples: int) -> Iterator[Batch]:
    """About `samples` samples, from as far apart in the data as is cheap."""
    if source.is_arrays:
        whole = source.whole()
        rows = np.random.default_rng(0).permutation(arrays.count_samples(whole))[:samples]
        return (arrays.take_samples(whole, part) for part in arrays.split(rows, BATCH_SIZE))
    wanted = -(-samples // source.batch_size)
    count = source.batch_count()
    stride = 1
    if count is not None and count != np.inf:
        stride = int(np.clip(count // wanted, 1, LONGEST_STRIDE))
    return itertools.islice(source.batches(), 0, wanted * stride, stride)


class Examination:
    """Grades the teachers on one output of the student, whose position is `index`."""

    def __init__(self, panel: Panel, task: Task, index: int) -> None:
        self.panel = panel
        self.task = task
        self.index = index

    def report(self, batches: Iterator[Batch]) -> CheckReport:
        """Takes batches of views, each with the labels of the one output."""
        kept: list[Batch] = []
        parts, seconds, samples = [], [], 0
        for batch in batches:
            if samples < DIAGNOSED_SAMPLES:
                kept.append(batch)
            samples += arrays.count_samples(batch)
            start = time.perf_counter()
            outputs = self.panel.infer(batch.x)
            seconds.append((time.perf_counter() - start) / arrays.count_samples(batch))
            parts.append(self._answer(batch, outputs))
        truth, given = arrays.concatenate(parts)
        if len(truth) == 0:
            raise ValueError(
                "`check` must be given labelled samples. Received only unlabelled ones."
            )

        ensemble = given.pop(ENSEMBLE)
        grades = {name: Grade.of(given[name], truth) for name in self.panel.teachers}
        best = max(grade.skill for grade in grades.values())
        checks = {}
        for name, grade in grades.items():
            is_suspect = grade.is_at_chance or grade.skill < best / 2
            cause = (
                self._diagnose(name, grade, kept, given[name], truth) if is_suspect else NO_CAUSE
            )
            disagreement = distance(given[name], ensemble)
            scores = self._score(grade.error), self._score(grade.chance_error)
            checks[name] = TeacherCheck(*scores, grade.is_at_chance, disagreement, *cause)

        stacked = np.stack(list(given.values()))
        if isinstance(self.task, Regression):
            metric, spread = "mean squared error", stacked.var(axis=0).mean()
        else:
            metric, spread = "accuracy", (stacked != stacked[0]).any(axis=0).mean()
        score = self._score(distance(ensemble, truth))
        return CheckReport(metric, samples, checks, score, float(spread), float(np.median(seconds)))

    def _score(self, error: float) -> float:
        return error if isinstance(self.task, Regression) else 1 - error

    def _answer(self, batch: Batch, outputs: dict[str, Arrays]) -> tuple[np.ndarray, Arrays]:
        """The truth at the labelled positions, and each teacher's answers there."""
        labels = self.task.read(to_tensors(batch.y))
        if offender := float(labels.offender):
            raise self.task.bad_label(offender)
        is_labelled = to_numpy(labels.is_labelled)
        values = {}
        for name, signals in outputs.items():
            scores = self.panel.teachers[name].signals(to_tensors(signals)).scores()[self.index]
            scores = replace(scores, value=resize(scores.value, is_labelled.shape[1:]))
            values[name] = beliefs(self.task, scores)
        values[ENSEMBLE] = np.mean(list(values.values()), axis=0)
        rows = is_labelled.ravel()
        truth = answers(self.task, to_numpy(labels.values))[rows]
        return truth, {name: answers(self.task, x)[rows] for name, x in values.items()}

    def _diagnose(
        self, name: str, grade: Grade, batches: list[Batch], given: np.ndarray, truth: np.ndarray
    ) -> tuple[str | None, str | None]:
        """The cause, and the scaling that would mend it."""
        remedies: list[causes.Remedy] = []
        if given.dtype.kind != "f" and given.shape[1] == 1:
            remedies += causes.class_order_remedies(given, truth)
        shapes = arrays.shapes_of_a_sample(batches[0])
        sample = arrays.concatenate([b for b in batches if arrays.shapes_of_a_sample(b) == shapes])
        if getattr(sample.x, "ndim", 0) in (3, 4):
            # Any leading part must be a fair one, and have labels, also where the data is sorted.
            rows = np.random.default_rng(0).permutation(len(sample.x))
            is_labelled = to_numpy(self.task.read(to_tensors(sample.y)).is_labelled)
            sample = arrays.take_samples(
                sample, rows[is_labelled.reshape(len(rows), -1).any(axis=1)[rows]]
            )
        if getattr(sample.x, "ndim", 0) in (3, 4) and len(sample.x):
            remedies += causes.input_remedies(sample.x, self._grader(name, sample.y))
        # A remedy must win back a good part of the error, which noise would not.
        helpful = [
            r for r in remedies if r.error < grade.error - max(grade.margin, grade.skill / 2)
        ]
        if helpful:
            remedy = min(helpful, key=lambda remedy: remedy[:2])
            return (
                f"{remedy.advice} It then scores {self._score(remedy.error):.3g}.",
                remedy.scaling,
            )
        if grade.is_at_chance:
            return "no usual cause fits. It may be untrained, or trained on other classes.", None
        return NO_CAUSE

    def _grader(self, name: str, y: np.ndarray) -> Callable[[np.ndarray], Grade]:
        """Grades the teacher on the first images, which stand for its preprocessing's result."""
        teacher: FrozenTeacher = self.panel.teachers[name]
        feeder = replace(teacher.feeder, preprocess=lambda x: x)
        graph = teacher.extractor.graph
        infer = compile_inference(lambda x: teacher.run(feeder(x), graph), graph.variables())

        def grade(x: Nested) -> Grade:
            batches = arrays.split(Batch(x, y[: len(x)]), BATCH_SIZE)
            truth, given = arrays.concatenate(
                [self._answer(b, {name: infer(b.x)}) for b in batches]
            )
            return Grade.of(given[name], truth)

        return grade
