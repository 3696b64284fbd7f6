"""The figures by which models are compared."""

import statistics
import time
from dataclasses import dataclass

import keras
import numpy as np

from keras_kd.data import arrays
from keras_kd.tensors.backend import compile_inference

TIMED_CALLS = 50


@dataclass(frozen=True)
class Measures:
    """`latency` is the median of the seconds for one image, from array to array."""

    accuracy: float
    parameters: int
    latency: float

    @classmethod
    def of(cls, model: keras.Model, x: np.ndarray, y: np.ndarray) -> "Measures":
        infer = compile_inference(lambda batch: model(batch, training=False), model.variables)
        x = x.astype("float32")
        answers = np.concatenate([infer(batch).argmax(axis=-1) for batch in arrays.split(x, 250)])
        times = []
        for _ in range(TIMED_CALLS):
            start = time.perf_counter()
            infer(x[:1])
            times.append(time.perf_counter() - start)
        return cls(float(np.mean(answers == y)), model.count_params(), statistics.median(times))
