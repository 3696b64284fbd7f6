"""The figures by which models and files are compared."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np

from keras_kd.data import arrays
from keras_kd.data.images.image_set import Images
from keras_kd.export.verified import ExportedFile, as_inputs
from keras_kd.graph.augmentation import split_augmentation
from keras_kd.graph.layout import Tap
from keras_kd.teachers.forms import Form
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.teachers.teacher import Teacher
from keras_kd.tensors.backend import preserved_random_state, to_numpy, to_tensors
from keras_kd.workflow.job import own_size

BATCH_SIZE = 64
# With oneDNN on AVX2, TensorFlow 2.22 convolves a batch of one some hundred times too slowly.
TIMED_IMAGES = 2
TIMED_CALLS, TIMED_SECONDS = 50, 1.0


@dataclass(frozen=True)
class Measures:
    """`size` is in bytes. `latency` is the median seconds for `TIMED_IMAGES`, array to array."""

    accuracy: float
    parameters: int
    size: int
    latency: float


class Classifier:
    """Any model of a run, a student too, read the way that a distiller reads a teacher."""

    def __init__(self, name: str, teacher: Teacher, units: int, sample: np.ndarray) -> None:
        self.model = teacher.model
        self.units = units
        outputs = [Tap(0, "logits", (units,))]
        with preserved_random_state():
            self._frozen = FrozenTeacher(
                name, teacher, sample, outputs, reads_outputs=True, reads_maps=False
            )
            self._frozen.extractor.observe_heads(sample)
        self.gives_logits = self._frozen.extractor.heads[0].activation == "linear"
        self.threshold = 0.0 if self.gives_logits else 0.5

    @property
    def augments(self) -> bool:
        return bool(split_augmentation(self._frozen.extractor.graph)[0])

    def measure(self, images: Images) -> tuple[Measures, np.ndarray]:
        """With the logits of each class, as its weights are now."""
        form, parts = Form(self._frozen, None), []
        for batch in arrays.split(images.pixels, BATCH_SIZE):
            signals = self._frozen.signals(to_tensors(form.infer(batch)))
            parts.append(to_numpy(signals.scores()[0].logits))
        logits = np.concatenate(parts)
        if self.units == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        _, *size, channels = images.pixels.shape
        timed = np.zeros((TIMED_IMAGES, *(own_size(self.model) or size), channels), "uint8")
        weights = self.model.weights
        measures = Measures(
            accuracy=float(np.mean(logits.argmax(axis=1) == images.labels)),
            parameters=sum(math.prod(weight.shape) for weight in weights),
            size=sum(np.asarray(weight).nbytes for weight in weights),
            latency=_latency(lambda: form.infer(timed)),
        )
        return measures, logits

    def measure_file(self, file: ExportedFile, images: Images) -> dict[str, float]:
        answers = []
        for batch in arrays.split(images.pixels, BATCH_SIZE):
            inputs = as_inputs(self.model, file.signature, batch)
            (outputs,) = keras.tree.flatten(file.run(inputs))
            answers.append(
                outputs.ravel() > self.threshold if self.units == 1 else outputs.argmax(1)
            )
        timed = arrays.take_samples(inputs, np.zeros(TIMED_IMAGES, int))
        accuracy = float(np.mean(np.concatenate(answers) == images.labels))
        return {"accuracy": accuracy, "latency": _latency(lambda: file.run(timed))}


def _latency(call: Callable[[], object]) -> float:
    call()
    times: list[float] = []
    while len(times) < 3 or (len(times) < TIMED_CALLS and sum(times) < TIMED_SECONDS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
