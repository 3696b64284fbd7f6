"""The data, recipe and teachers of the small CIFAR-100 benchmark."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

import keras_kd.models
from keras_kd.files import staged

BATCH_SIZE = 64
PADDING = 4
TEACHER_IMAGES = 45_000
STUDENT_IMAGES = 10_000
TEACHER_EPOCHS = 9
TEACHER_SEEDS = (101, 102, 103)

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Splits:
    teacher: Split
    student: Split
    validation: Split
    test: Split


def load_data(path: Path) -> tuple[Split, Split]:
    """The training and test images of an .npz file."""
    with np.load(path) as file:
        training, test = ((file[f"x_{s}"], file[f"y_{s}"].reshape(-1)) for s in ("train", "test"))
    return training, test


def load_splits(path: Path) -> Splits:
    """No model trains on the last 5,000 training images."""
    (x, y), test = load_data(path)
    return Splits(
        teacher=(x[:TEACHER_IMAGES], y[:TEACHER_IMAGES]),
        student=(x[:STUDENT_IMAGES], y[:STUDENT_IMAGES]),
        validation=(x[TEACHER_IMAGES:], y[TEACHER_IMAGES:]),
        test=test,
    )


class Views(keras.utils.PyDataset):
    """Shuffled batches in which each image gets its own padded crop and flip."""

    def __init__(self, split: Split, seed: int) -> None:
        super().__init__()
        images, self.labels = split
        self.size = images.shape[1:3]
        self.padded = np.pad(images, [(0, 0), (PADDING, PADDING), (PADDING, PADDING), (0, 0)])
        self.random = np.random.default_rng(seed)
        self.on_epoch_end()

    def __len__(self) -> int:
        return math.ceil(len(self.labels) / BATCH_SIZE)

    def on_epoch_end(self) -> None:
        count = len(self.labels)
        self.order = self.random.permutation(count)
        self.corners = self.random.integers(0, 2 * PADDING + 1, (2, count))
        self.flips = self.random.random(count) < 0.5

    def __getitem__(self, batch: int) -> Split:
        rows = self.order[batch * BATCH_SIZE : (batch + 1) * BATCH_SIZE]
        crops = np.lib.stride_tricks.sliding_window_view(self.padded, self.size, axis=(1, 2))
        images = crops[rows, *self.corners[:, rows]].transpose(0, 2, 3, 1)
        flips = self.flips[rows, None, None, None]
        return np.where(flips, images[:, :, ::-1], images), self.labels[rows]


def cosine_sgd(steps: int) -> keras.optimizers.Optimizer:
    warmup = min(150, steps // 2)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, warmup_target=0.05, warmup_steps=warmup
    )
    return keras.optimizers.SGD(rate, momentum=0.9, nesterov=True, weight_decay=5e-3)


def compile_classifier(model: keras.Model, optimizer: keras.optimizers.Optimizer) -> None:
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, metrics=["accuracy"])


def fit_and_save(
    trained: keras.Model, model: keras.Model, views: Views, epochs: int, path: Path
) -> None:
    """Fits `trained`, which is `model` or its distiller, from any backup, and saves `model`."""
    backup = path.with_suffix(".backup")
    backing_up = keras.callbacks.BackupAndRestore(
        backup, double_checkpoint=True, delete_checkpoint=False
    )
    trained.fit(views, epochs=epochs, callbacks=[backing_up], verbose=2)
    with staged(path) as draft:
        model.save(draft)
    shutil.rmtree(backup)


def accuracy(model: keras.Model, split: Split) -> float:
    logits = model.predict(split[0], batch_size=250, verbose=0)
    return 100 * float((logits.argmax(axis=-1) == split[1]).mean())


def load_or_train_teacher(split: Split, seed: int, cache: Path) -> keras.Model:
    path = cache / f"teacher_{seed}.keras"
    if not path.exists():
        keras.utils.set_random_seed(seed)
        views = Views(split, seed)
        teacher = keras_kd.models.vgg8(width=0.5)
        compile_classifier(teacher, cosine_sgd(TEACHER_EPOCHS * len(views)))
        fit_and_save(teacher, teacher, views, TEACHER_EPOCHS, path)
    return keras.saving.load_model(path, compile=False)
