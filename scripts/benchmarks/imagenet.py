"""Measures a few samples of an ImageNet-sized job, and scales the figures up to the whole of it.

python -m benchmarks.imagenet
"""

import math
import tempfile

import keras
import numpy as np

import keras_kd as kd
from benchmarks.speed import make_images
from benchmarks.speed.keras_runs import fit_round
from benchmarks.speed.machine import describe_hardware
from keras_kd.messages import format_size, format_table
from keras_kd.training.teacher_runs import DEFAULT_VIEWS

IMAGES, EPOCHS, BATCH_SIZE, DEVICES = 1_281_167, 100, 256, 8
MEASURED_BATCH, MEASURED_BATCHES = 8, 4


def measure(method: str, teachers: list[keras.Model]) -> dict[str, str]:
    student = keras.applications.MobileNet(weights=None)
    distiller = kd.MultiTeacherDistiller(student, teachers, method)
    distiller.compile("sgd")
    x, y = make_images(MEASURED_BATCH * MEASURED_BATCHES, 224)
    views = kd.data.AugmentedImages(x, y, MEASURED_BATCH)
    with tempfile.TemporaryDirectory() as folder:
        store = distiller.precompute(views, path=folder, views=1, verbose=0)
        stored = fit_round(distiller, store)() / MEASURED_BATCH
    live = fit_round(distiller, views)() / MEASURED_BATCH
    record = store.manifest.record_bytes
    gradients = sum(4 * math.prod(variable.shape) for variable in distiller.trainable_variables)
    teacher_hours = (live - stored) * IMAGES / 3600
    return {
        "A stored sample": format_size(record),
        "A sample's step, live; stored": f"{1000 * live:.0f}; {1000 * stored:.0f} ms",
        "The gradients": format_size(gradients),
        f"The store, with {DEFAULT_VIEWS} views": format_size(record * IMAGES * DEFAULT_VIEWS),
        "Teacher time, live; stored": "{:,.0f}; {:,.0f} hours".format(
            *np.multiply(teacher_hours, [EPOCHS, DEFAULT_VIEWS])
        ),
        "Each device reads in a step": format_size(record * BATCH_SIZE // DEVICES),
        # A ring passes each share of the sum around twice.
        "Each device sends in a step": format_size(2 * gradients * (DEVICES - 1) // DEVICES),
    }


if __name__ == "__main__":
    print(describe_hardware())
    resnets = [keras.applications.ResNet50(weights=None) for _ in range(3)]
    columns = {method: measure(method, resnets) for method in ("kd", "ca_mkd")}
    rows = [(row, *(column[row] for column in columns.values())) for row in columns["kd"]]
    print(format_table(("", *columns), rows))
