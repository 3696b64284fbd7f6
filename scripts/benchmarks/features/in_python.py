"""Each function runs in a process of its own, and returns seconds unless it says otherwise."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.features import BATCH_SIZE, Figures, Job, timing
from benchmarks.speed import make_images
from benchmarks.speed.machine import memory_megabytes

STEPS = 4


def make_data(job: Job) -> tuple[np.ndarray, np.ndarray]:
    pieces = [make_images(BATCH_SIZE, job.size)[0]] * (job.samples // BATCH_SIZE)
    return np.concatenate(pieces), np.arange(job.samples) % job.classes


def make_models(job: Job) -> list[Any]:
    """The student, and then the teachers."""
    from keras_kd.models import resnet8

    shape = (job.size, job.size, 3)
    return [resnet8(job.classes, shape, width) for width in [0.5, *[1.0] * job.teachers]]


def time_a_step(distiller: Any, x: np.ndarray, y: np.ndarray) -> float:
    from benchmarks.speed.keras_runs import fit_round
    from keras_kd.data import AugmentedImages

    return fit_round(distiller, AugmentedImages(x, y, BATCH_SIZE, epoch_size=STEPS * BATCH_SIZE))()


def whole_job(job: Job) -> Figures:
    figures: Figures = {}
    with timing(figures, "Import"):
        import keras_kd as kd
    from benchmarks.speed.keras_runs import fit_round
    from keras_kd.export.formats import FORMATS

    (x, y), (student, *teachers) = make_data(job), make_models(job)
    with timing(figures, "Construction"):
        distiller = kd.MultiTeacherDistiller(student, teachers)
        distiller.compile("adam")
    with timing(figures, "First step"):
        distiller.fit(x[:BATCH_SIZE], y[:BATCH_SIZE], verbose=0)
    figures["Step, live"] = time_a_step(distiller, x, y)
    with timing(figures, "`check`, with a search for each teacher's fault"):
        distiller.check(x, y, verbose=0)
    with tempfile.TemporaryDirectory() as folder:
        with timing(figures, "`precompute`"):
            store = distiller.precompute(x, y, path=Path(folder, "store"), verbose=0)
        figures["Step, stored"] = fit_round(distiller, store)()
        with timing(figures, "Checkpoint"):
            distiller.save_weights(Path(folder, "last.weights.h5"))
        # An export depends on the student alone.
        for name, known in (
            FORMATS.items() if job == Job(classes=job.classes, size=job.size) else ()
        ):
            with timing(figures, f"Export, `{name}`"):
                distiller.export(Path(folder, known.file_name), name)
    return figures | {"Peak GB": memory_megabytes("VmHWM") / 1000}


def each_method(job: Job) -> Figures:
    import keras_kd as kd

    (x, y), (student, *teachers) = make_data(job), make_models(job)
    figures = {}
    for recipe in dict.fromkeys(kd.methods.BY_NAME.values()):
        distiller = kd.MultiTeacherDistiller(student, teachers, recipe())
        distiller.compile("adam")
        figures[f"`{recipe.__name__}`"] = time_a_step(distiller, x, y)
    return figures


def each_optimizer(job: Job) -> Figures:
    """Muon's cost depends on the student's width, so these are steps of three students alone."""
    import keras

    import keras_kd as kd

    (x, y), figures = make_data(job), {}
    for name, width in [("resnet8", 1.0), ("vgg8", 0.25), ("vgg8", 1.0)]:
        for optimizer in (keras.optimizers.AdamW, kd.optimizers.Muon):
            student = kd.models.get(name)(job.classes, x.shape[1:], width)
            student.compile(optimizer(), keras.losses.SparseCategoricalCrossentropy(True))
            figures[f"{name} at {width:g}, {optimizer.__name__}"] = time_a_step(student, x, y)
    return figures
