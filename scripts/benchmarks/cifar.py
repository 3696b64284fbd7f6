"""CIFAR-100, and the training recipes that the benchmarks share."""

import shutil
from pathlib import Path

import keras
import numpy as np
from keras.optimizers.schedules import CosineDecay, PiecewiseConstantDecay

import keras_kd as kd
from keras_kd.files import staged

BATCH_SIZE = 64
CLASSES = 100
DATA_HELP = "an .npz file of x_train, y_train, x_test and y_test; left out, tfds fetches CIFAR-100"

Split = tuple[np.ndarray, np.ndarray]


def load_data(path: Path | None) -> list[Split]:
    """The training and the test images."""
    if path is None:
        import tensorflow_datasets as tfds

        splits = tfds.load("cifar100", split=["train", "test"], as_supervised=True)
        return [next(split.batch(50_000).as_numpy_iterator()) for split in splits]
    with np.load(path) as file:
        return [(file[f"x_{name}"], file[f"y_{name}"].reshape(-1)) for name in ("train", "test")]


def views(split: Split, seed: int, mix: str | None = None) -> kd.data.AugmentedImages:
    classes = CLASSES if mix else None
    return kd.data.AugmentedImages(*split, BATCH_SIZE, mix=mix, classes=classes, seed=seed)


def published_ca_mkd(
    teachers: int, epoch_steps: int, through_head: bool = True
) -> list[kd.objectives.Objective]:
    """Both terms are divided by the number of teachers, and features wait for the second epoch."""
    beta = PiecewiseConstantDecay([epoch_steps - 1], [0.0, 50 / teachers])
    features = kd.objectives.Features(weight=beta, normalize=False, through_head=through_head)
    return [kd.objectives.Logits(weight=1 / teachers), features]


def cosine(steps: int, peak: float) -> CosineDecay:
    warmup = min(150, steps // 2)
    return CosineDecay(0.0, steps - warmup, warmup_target=peak, warmup_steps=warmup)


def cosine_sgd(steps: int, peak: float = 0.05) -> keras.optimizers.Optimizer:
    return keras.optimizers.SGD(cosine(steps, peak), 0.9, nesterov=True, weight_decay=5e-3)


def cosine_muon(steps: int, peak: float, decay: float) -> keras.optimizers.Optimizer:
    return kd.optimizers.Muon(cosine(steps, peak), weight_decay=decay)


def compile_classifier(
    model: keras.Model, optimizer: keras.optimizers.Optimizer, is_mixed: bool = False, **options
) -> None:
    losses = keras.losses
    loss = losses.CategoricalCrossentropy if is_mixed else losses.SparseCategoricalCrossentropy
    model.compile(optimizer, loss(from_logits=True), metrics=["accuracy"], **options)


def fit_and_save(
    trained: keras.Model, model: keras.Model, data: keras.utils.PyDataset, epochs: int, path: Path
) -> None:
    """Fits `trained`, which is `model` or its distiller, from any backup, and saves `model`."""
    backup = path.with_suffix(".backup")
    backing_up = keras.callbacks.BackupAndRestore(
        backup, double_checkpoint=True, delete_checkpoint=False
    )
    trained.fit(data, epochs=epochs, callbacks=[backing_up], verbose=2)
    with staged(path) as draft:
        model.save(draft)
    shutil.rmtree(backup)


def accuracy(model: keras.Model, split: Split) -> float:
    logits = model.predict(split[0], batch_size=250, verbose=0)
    return 100 * float((logits.argmax(axis=-1) == split[1]).mean())
