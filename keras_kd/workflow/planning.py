"""Decides whether the teachers' outputs are stored, and says what the run will cost."""

import math
import shutil

from keras_kd.data.augmented_images import AugmentedImages
from keras_kd.devices import current_devices
from keras_kd.distiller import MultiTeacherDistiller
from keras_kd.messages import Reporter
from keras_kd.teachers.store.precompute import StoreTooLarge
from keras_kd.teachers.store.teacher_store import TeacherStore
from keras_kd.training.teacher_runs import DEFAULT_VIEWS
from keras_kd.workflow.run_folder import RunFolder
from keras_kd.workflow.training import Recipe
from keras_kd.workflow.watching import format_duration

EPOCHS_FOR_A_VIEW = 10
# Against a training step of the student alone.
DISTILLING_COST, INFERENCE_COST = 1.3, 1 / 3


def choose_views(recipe: Recipe) -> int:
    """0 stands for live teachers, which cost no more where no view would be used twice."""
    settings = recipe.settings
    if settings.views is not None:
        return settings.views
    views = 1
    if settings.augment or recipe.student.augments:
        views = max(DEFAULT_VIEWS, math.ceil(settings.epochs / EPOCHS_FOR_A_VIEW))
    return views if views < settings.epochs else 0


def describe_plan(recipe: Recipe, views: int, teacher_seconds: float) -> str:
    """`teacher_seconds` is what all the teachers take for one image."""
    settings, images, step = recipe.settings, recipe.images, recipe.time_a_step()
    validation = INFERENCE_COST * len(images.validation) / settings.batch_size
    steps = DISTILLING_COST * recipe.steps + validation
    steps += (recipe.steps + validation) * settings.baseline
    taught = (views or settings.epochs) * len(images.training) + len(images.scored)
    seconds = settings.epochs * steps * step + taught * teacher_seconds
    source = f"{views} stored view{'s' * (views > 1)} of each" if views else "live teachers"
    return (
        f"{settings.epochs} epochs of {len(images.training):,} images, with {source}, at a "
        f"learning rate of {recipe.learning_rate:g}. That should take about "
        f"{format_duration(seconds)}."
    )


def training_data(
    distiller: MultiTeacherDistiller, recipe: Recipe, folder: RunFolder, reporter: Reporter
) -> AugmentedImages | TeacherStore:
    assert folder.record is not None
    path, count = folder.work / "views", folder.record["views"]
    views = recipe.views(recipe.images.training)
    if not count:
        return views
    try:
        return TeacherStore(path)
    except (FileNotFoundError, ValueError):
        # `precompute` starts, resumes or repairs it.
        pass
    try:
        distiller.precompute(views, path=path, views=count, verbose=int(reporter.verbose))
        return TeacherStore(path)
    except StoreTooLarge:
        if recipe.settings.views:
            raise
        reporter.say("That would not fit on the disk. The teachers run live, which takes longer.")
        devices = current_devices()
        devices.on_chief(lambda: folder.note(views=0))
        devices.on_chief(lambda: shutil.rmtree(path, ignore_errors=True))
        return views
