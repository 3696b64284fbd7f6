"""One way to train a student."""

import functools
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import keras

import keras_kd as kd
from benchmarks import cifar
from benchmarks.accuracy.pairs import MAIN, Pair
from benchmarks.accuracy.shared_views import EPOCHS, SharedViews
from benchmarks.accuracy.splits import STUDENT_IMAGES, half_of_the_classes

EPOCH_STEPS = math.ceil(STUDENT_IMAGES / cifar.BATCH_SIZE)


class Call(functools.partial):
    """A call for later, whose `repr` is the same in every process and so can name a result."""

    def __call__(self, *arguments):
        keywords = {k: v() if isinstance(v, Call) else v for k, v in self.keywords.items()}
        return self.func(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"{self.func.__name__}({', '.join(f'{k}={v!r}' for k, v in self.keywords.items())})"


@dataclass(frozen=True)
class Run:
    """The defaults are the benchmark's recipe.

    Attributes:
        method: Calls that make the objectives. With none, the student trains alone.
        optimizer: Makes one for a number of steps, in place of the recipe's.
        is_short: Adam and no augmentation, in place of SGD and views.
        first_stage: The share of the epochs that use the method alone. The rest use labels alone.
        each: Keeps so many images a class of the second 50 classes, for as many steps as ever.
        views: `"shared"` reads `SharedViews`. `"fresh"` runs the teachers at every step. A number
            stores so many views for this run.
        precision: The teachers'.
        policy: The student's dtype policy.
    """

    method: tuple[Call, ...] = ()
    pair: Pair = MAIN
    mix: str | None = None
    label_weight: float = 1.0
    optimizer: Call | None = None
    epochs: int = EPOCHS
    is_short: bool = False
    first_stage: float = 0.0
    each: int | None = None
    views: str | int = "shared"
    precision: str | None = None
    policy: str = "float32"

    def __str__(self) -> str:
        """The method, and whatever differs from the recipe."""
        changed = {k: v for k, v in vars(self).items() if v != getattr(Run, k) and k != "method"}
        if "pair" in changed:
            changed["pair"] = self.pair.student.name
        return ", ".join([*map(repr, self.method), *(f"{k}={v}" for k, v in changed.items())])

    @property
    def shared_views(self) -> SharedViews | None:
        return SharedViews(self.pair, self.mix) if self.method and self.views == "shared" else None

    def score(self, seed: int, training: cifar.Split, scored: cifar.Split, cache: Path) -> float:
        keras.utils.set_random_seed(seed)
        keras.config.set_dtype_policy(self.policy)
        student = self.pair.student.build()
        keras.config.set_dtype_policy("float32")
        epochs = self.epochs
        if self.each:
            training = half_of_the_classes(training, 1, self.each)
            scored = half_of_the_classes(scored, 1)
            epochs = round(epochs * EPOCH_STEPS / math.ceil(len(training[1]) / cifar.BATCH_SIZE))
        data = (
            kd.data.AugmentedImages(*training, cifar.BATCH_SIZE, padding=0, flip=False, seed=seed)
            if self.is_short
            else cifar.views(training, seed, self.mix)
        )
        distilled = round(epochs * (self.first_stage or 1)) if self.method else 0
        if distilled:
            self._distil(student, data, distilled, cache)
        if epochs > distilled:
            self._compile(student, (epochs - distilled) * len(data))
            student.fit(data, epochs=epochs - distilled, verbose=0)
        return cifar.accuracy(student, scored)

    def _distil(
        self, student: keras.Model, data: keras.utils.PyDataset, epochs: int, cache: Path
    ) -> None:
        distiller = kd.MultiTeacherDistiller(
            student,
            [teacher.load(cache) for teacher in self.pair.teachers],
            [call() for call in self.method],
            label_weight=0 if self.first_stage else self.label_weight,
            teacher_precision=self.precision,
        )
        self._compile(distiller, epochs * len(data))
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            if self.shared_views:
                data = kd.TeacherStore(self.shared_views.path(cache))
            elif isinstance(self.views, int):
                data = distiller.precompute(data, path=folder, views=self.views, verbose=2)
            distiller.fit(data, epochs=epochs, verbose=0)

    def _compile(self, model: keras.Model, steps: int) -> None:
        make = self.optimizer or cifar.cosine_sgd
        optimizer = keras.optimizers.Adam() if self.is_short else make(steps)
        cifar.compile_classifier(model, optimizer, is_mixed=bool(self.mix))
