"""A whole run that needs no download, on a sample of Fashion-MNIST."""

import math
from pathlib import Path

import keras
import numpy as np

from keras_kd.data import fashion_mnist
from keras_kd.files import staged
from keras_kd.messages import Reporter
from keras_kd.models.blocks import Architecture, conv_norm_relu
from keras_kd.workflow.distillation import distill
from keras_kd.workflow.result import RunResult
from keras_kd.workflow.run_folder import RunFolder

TEACHER_WIDTHS = ((16, 32, 64), (24, 32, 48), (16, 40, 56))
STUDENT_WIDTHS = (8, 16, 24)
TEACHER_EPOCHS, STUDENT_EPOCHS = 4, 30
STUDENT_IMAGES, VALIDATION_IMAGES = 1000, 256
TEACHER_RATE, STUDENT_RATE = 0.01, 0.04
BATCH_SIZE = 64


def quickstart(out: Path, seed: int, reporter: Reporter) -> RunResult:
    """Trains three teachers under `out`, and distils them into a student that sees fewer images."""
    RunFolder(out).require_usable()
    (x, y), (x_test, y_test) = fashion_mnist.load_sample()
    (x, x_val), (y, y_val) = (np.split(array, [-VALIDATION_IMAGES]) for array in (x, y))
    teachers = []
    for index, widths in enumerate(TEACHER_WIDTHS):
        teachers.append(path := out / f"teachers_{seed}" / f"teacher_{index}.keras")
        if not path.exists():
            reporter.say(
                f"Training teacher {index + 1} of {len(TEACHER_WIDTHS)} on {len(x):,} images."
            )
            _train(_network(widths, seed + index + 1), x, y, path, reporter)
    data = {"x_train": x[:STUDENT_IMAGES], "y_train": y[:STUDENT_IMAGES]}
    data |= {"x_val": x_val, "y_val": y_val, "x_test": x_test, "y_test": y_test}
    return distill(
        teachers=teachers,
        student=_network(STUDENT_WIDTHS, seed),
        data=data,
        classes=fashion_mnist.CLASSES,
        out=out,
        epochs=STUDENT_EPOCHS,
        learning_rate=STUDENT_RATE,
        augment=(),
        teacher_precision="float32",
        baseline=True,
        seed=seed,
        verbose=int(reporter.verbose),
    )


def _network(widths: tuple[int, ...], seed: int) -> keras.Model:
    def body(x: keras.KerasTensor, _: float) -> keras.KerasTensor:
        for stage, width in enumerate(widths):
            x = conv_norm_relu(x, width, f"stage{stage}", size=5 if stage == 0 else 3, stride=2)
        return x

    keras.utils.set_random_seed(seed)
    return Architecture("convnet", body)(len(fashion_mnist.CLASSES), (28, 28, 1))


def _train(
    model: keras.Model, x: np.ndarray, y: np.ndarray, path: Path, reporter: Reporter
) -> None:
    steps = TEACHER_EPOCHS * math.ceil(len(x) / BATCH_SIZE)
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(TEACHER_RATE, steps))
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    bar = reporter.bar(TEACHER_EPOCHS, "epoch")
    progress = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: bar.update(epoch + 1))
    model.fit(x, y, BATCH_SIZE, TEACHER_EPOCHS, callbacks=[progress], verbose=0)
    with staged(path) as draft:
        model.save(draft)
