"""The teachers' logits and last maps on the student's images, computed once for many runs."""

from pathlib import Path
from typing import NamedTuple

import keras

import keras_kd as kd
from benchmarks import cifar
from benchmarks.accuracy.pairs import Pair, file_name

EPOCHS = 40


class SharedViews(NamedTuple):
    """One view for each epoch, so that none is seen twice."""

    pair: Pair
    mix: str | None

    def path(self, cache: Path) -> Path:
        return cache / f"views_{file_name(self)}"

    def write(self, training: cifar.Split, cache: Path) -> None:
        teachers = [teacher.load(cache) for teacher in self.pair.teachers]
        distiller = kd.MultiTeacherDistiller(self.pair.student.build(), teachers)
        data = cifar.views(training, 0, self.mix)
        distiller.precompute(data, path=self.path(cache), views=EPOCHS, verbose=2)
        keras.utils.clear_session()
