"""A whole distillation that needs no download, on a sample of Fashion-MNIST."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import keras

from keras_kd.data import fashion_mnist
from keras_kd.distiller import MultiTeacherDistiller
from keras_kd.export.saved_model import largest_difference
from keras_kd.files import is_occupied
from keras_kd.messages import Reporter, format_table
from keras_kd.models.blocks import Architecture, conv_norm_relu
from keras_kd.workflow.measures import Measures

TEACHER_WIDTHS = ((16, 32, 64), (24, 32, 48), (16, 40, 56))
STUDENT_WIDTHS = (8, 16, 24)
TEACHER_EPOCHS, STUDENT_EPOCHS = 4, 40
STUDENT_IMAGES = 1000
BATCH_SIZE = 64
TOLERANCE = 1e-3


@dataclass(frozen=True)
class QuickstartResult:
    """`difference` is the largest between the logits of the reloaded file and of the student."""

    models: dict[str, Measures]
    test_images: int
    saved_model: Path
    difference: float

    @property
    def gain(self) -> float:
        return self.models["student, CA-MKD"].accuracy - self.models["student, alone"].accuracy

    def __str__(self) -> str:
        rows = [
            (name, f"{m.accuracy:.1%}", f"{m.parameters:,}", f"{1000 * m.latency:.2f} ms")
            for name, m in self.models.items()
        ]
        table = format_table(("model", "accuracy", "parameters", "latency"), rows)
        return (
            f"{table}\n\nDistillation changed the student's accuracy by {100 * self.gain:+.1f} "
            f"points, on {self.test_images:,} held-out images.\nBoth students had the same images, "
            f"steps and seed.\nWrote {self.saved_model}. Reloaded, its logits differ from "
            f"the student's by at most {self.difference:.1g}."
        )


def quickstart(out: Path, seed: int, reporter: Reporter) -> QuickstartResult:
    """Trains three teachers and two students, and exports the distilled one under `out`."""
    target = out / "saved_model"
    if out.is_file() or is_occupied(target):
        raise FileExistsError(f"`out` must be a folder with no saved_model in it. Received: {out}")
    out.mkdir(parents=True, exist_ok=True)
    (x, y), test = fashion_mnist.load_sample()

    models = {}
    for index, widths in enumerate(TEACHER_WIDTHS):
        reporter.say(f"Training teacher {index + 1} of {len(TEACHER_WIDTHS)} on {len(x):,} images")
        models[f"teacher_{index}"] = teacher = _network(widths, seed + index + 1)
        _train(teacher, (x, y), len(x), TEACHER_EPOCHS, reporter)
    teachers = dict(models)

    x, y = x[:STUDENT_IMAGES], y[:STUDENT_IMAGES]
    reporter.say(f"Training the student alone on {len(x):,} of those images")
    models["student, alone"] = alone = _network(STUDENT_WIDTHS, seed)
    _train(alone, (x, y), len(x), STUDENT_EPOCHS, reporter)

    reporter.say("Training the same student with CA-MKD")
    models["student, CA-MKD"] = student = _network(STUDENT_WIDTHS, seed)
    distiller = MultiTeacherDistiller(student, teachers)
    with tempfile.TemporaryDirectory() as folder:
        store = distiller.precompute(x, y, path=folder, verbose=0)
        _train(distiller, (store,), len(x), STUDENT_EPOCHS, reporter)

    distiller.export(target)
    difference = largest_difference(student, target, test[0].astype("float32"))
    if not difference <= TOLERANCE:
        raise RuntimeError(f"The logits of {target} differ from the student's by {difference}.")
    measures = {name: Measures.of(model, *test) for name, model in models.items()}
    return QuickstartResult(measures, len(test[0]), target, difference)


def _network(widths: tuple[int, ...], seed: int) -> keras.Model:
    def body(x: keras.KerasTensor, _: float) -> keras.KerasTensor:
        for stage, width in enumerate(widths):
            x = conv_norm_relu(x, width, f"stage{stage}", size=5 if stage == 0 else 3, stride=2)
        return x

    keras.utils.set_random_seed(seed)
    return Architecture("convnet", body)(fashion_mnist.CLASSES, (28, 28, 1))


def _train(model: keras.Model, data: tuple, samples: int, epochs: int, reporter: Reporter) -> None:
    rate = keras.optimizers.schedules.CosineDecay(0.01, epochs * -(-samples // BATCH_SIZE))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rate), loss)
    bar = reporter.bar(epochs, "epoch")
    progress = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: bar.update(epoch + 1))
    model.fit(*data, batch_size=BATCH_SIZE, epochs=epochs, callbacks=[progress], verbose=0)
