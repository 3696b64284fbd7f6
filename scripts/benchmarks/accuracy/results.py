"""Trains what is missing from a folder of results, so that a benchmark resumes after a kill."""

import json
import multiprocessing
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import keras

from benchmarks import cifar
from benchmarks.accuracy.pairs import Teacher, file_name
from benchmarks.accuracy.run import Run
from benchmarks.accuracy.shared_views import SharedViews
from benchmarks.accuracy.splits import load_splits
from keras_kd.files import staged


class Job(NamedTuple):
    """`split` is `"validation"` or `"test"`."""

    run: Run
    seed: int
    split: str


@dataclass(frozen=True)
class Results:
    data: Path | None
    cache: Path

    def complete(self, jobs: Iterable[Job], workers: int) -> None:
        missing = {self._path(job): job for job in jobs if not self._path(job).exists()}
        teachers = {
            teacher.path(self.cache): teacher
            for job in missing.values()
            for teacher in job.run.pair.teachers
        }
        shared = {job.run.shared_views for job in missing.values()} - {None}
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(self.train_teacher, teachers.values()))
            list(pool.map(self.store_views, shared))
            list(pool.map(self.train_student, missing.values()))

    def top1(self, job: Job) -> float:
        return json.loads(self._path(job).read_text())["top1"]

    def teacher_top1(self, teacher: Teacher, split: str) -> float:
        scored = teacher.own_classes(getattr(load_splits(self.data), split))
        return cifar.accuracy(teacher.load(self.cache), scored)

    def train_teacher(self, teacher: Teacher) -> None:
        if not teacher.path(self.cache).exists():
            teacher.train(load_splits(self.data), self.cache)

    def store_views(self, shared: SharedViews) -> None:
        shared.write(load_splits(self.data).student, self.cache)

    def train_student(self, job: Job) -> None:
        splits, start = load_splits(self.data), time.perf_counter()
        top1 = job.run.score(job.seed, splits.student, getattr(splits, job.split), self.cache)
        result = {"job": repr(job), "top1": top1, "seconds": time.perf_counter() - start}
        with staged(self._path(job)) as draft:
            draft.write_text(json.dumps(result))
        print(f"{job.run}, seed {job.seed}: {result['seconds']:.0f} s", flush=True)
        keras.utils.clear_session()

    def _path(self, job: Job) -> Path:
        return self.cache / f"{file_name(job)}.json"
