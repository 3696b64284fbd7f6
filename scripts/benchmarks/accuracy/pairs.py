"""The teachers and students."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import keras
import numpy as np

import keras_kd as kd
from benchmarks import cifar
from benchmarks.accuracy.splits import HALF, Splits, half_of_the_classes

TEACHER_EPOCHS = 9


def file_name(settings: object) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Network:
    name: str
    width: float = 1.0
    classes: int = cifar.CLASSES

    def build(self) -> keras.Model:
        return kd.models.get(self.name)(self.classes, width=self.width)


@dataclass(frozen=True)
class Teacher:
    """With 50 classes it knows the first 50. A shuffled one gives each class a wrong name."""

    network: Network
    seed: int
    is_shuffled: bool = False

    @property
    def name(self) -> str:
        return f"{self.network.name}_{self.network.width:g}_{self.network.classes}_{self.seed}"

    def path(self, cache: Path) -> Path:
        return cache / f"{self.name}.keras"

    def own_classes(self, split: cifar.Split) -> cifar.Split:
        return half_of_the_classes(split, 0) if self.network.classes == HALF else split

    def train(self, splits: Splits, cache: Path) -> None:
        keras.utils.set_random_seed(self.seed)
        views = cifar.views(self.own_classes(splits.teacher), self.seed)
        model = self.network.build()
        # A twin takes the optimizer, which would double the size of the saved file.
        trained = keras.Model(model.input, model.output)
        cifar.compile_classifier(trained, cifar.cosine_sgd(TEACHER_EPOCHS * len(views)))
        cifar.fit_and_save(trained, model, views, TEACHER_EPOCHS, self.path(cache))

    def load(self, cache: Path) -> keras.Model:
        model = keras.saving.load_model(self.path(cache), compile=False)
        if self.is_shuffled:
            head = model.layers[-1]
            order = np.random.default_rng(self.seed).permutation(self.network.classes)
            head.set_weights([weights[..., order] for weights in head.get_weights()])
        return model


@dataclass(frozen=True)
class Pair:
    student: Network
    teachers: tuple[Teacher, ...]


VGGS = tuple(Teacher(Network("vgg8", 0.5), seed) for seed in (101, 102, 103))
RESNET20 = Teacher(Network("resnet20"), 104)
WIDE_RESNET = Teacher(Network("wrn_16_2"), 105)
VGG13 = Teacher(Network("vgg13", 0.5), 106)

MAIN = Pair(Network("vgg8", 0.25), VGGS)
ONE_GOOD = replace(MAIN, teachers=VGGS[:1])
TWO_BAD = replace(MAIN, teachers=(VGGS[0], *(replace(t, is_shuffled=True) for t in VGGS[1:])))
SECOND = Pair(Network("resnet8", 2.0), (RESNET20, WIDE_RESNET, VGG13))
SAME_DEPTH = Pair(RESNET20.network, (RESNET20,))
SHALLOW = Pair(Network("resnet8"), (Teacher(Network("resnet32"), 107),))
TRANSFER = Pair(
    Network("resnet8", classes=HALF), (Teacher(Network("resnet20", classes=HALF), 108),)
)
