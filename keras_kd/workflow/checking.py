"""The check of the teachers, ahead of a run or by itself."""

import tempfile
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from keras_kd.data.images.image_set import ImageSet
from keras_kd.distiller import MultiTeacherDistiller
from keras_kd.messages import Reporter
from keras_kd.teachers.check.report import CheckReport
from keras_kd.workflow.job import Job
from keras_kd.workflow.settings import Inputs

CHECKED_IMAGES = 1024


def check(inputs: Inputs, reporter: Reporter) -> CheckReport:
    job = Job(inputs)
    splits = job.catalogue.splits.items()
    few = {name: listing.at_most(CHECKED_IMAGES) for name, listing in splits if name != "test"}
    job.catalogue = replace(job.catalogue, splits=few)
    pooling = keras.layers.GlobalAveragePooling2D()
    stand_in = keras.Sequential(
        [keras.Input(job.student_shape()), pooling, keras.layers.Dense(job.units)]
    )
    with tempfile.TemporaryDirectory() as cache:
        images = job.load_images(stand_in, Path(cache), reporter)
        return examine(MultiTeacherDistiller(stand_in, job.teachers, "kd"), images, reporter)


def examine(distiller: MultiTeacherDistiller, images: ImageSet, reporter: Reporter) -> CheckReport:
    """Training images fill up a small validation set, on which any score could be chance."""
    random = np.random.default_rng(0)
    x, y, wanted = [], [], CHECKED_IMAGES
    for part in (images.validation, images.labelled):
        rows = random.permutation(len(part))[:wanted]
        x.append(part.pixels[rows])
        y.append(part.labels[rows])
        wanted -= len(rows)
    reporter.say("Checking the teachers.")
    return distiller.check(np.concatenate(x), np.concatenate(y), verbose=int(reporter.verbose))


def complaint(report: CheckReport) -> str | None:
    """What to do about the teachers that are at chance or are fed wrongly, if there are any."""
    lines = []
    for name, result in report.teachers.items():
        if result.scaling:
            lines.append(
                f"{name} expects other pixels: set `preprocess` to {name}={result.scaling}"
            )
        elif result.is_at_chance:
            lines.append(f"{name} is at chance: {result.cause}")
    if any("class order" in line for line in lines):
        lines.append("List the classes in the teachers' order with `classes`.")
    return "\n".join(lines) or None
