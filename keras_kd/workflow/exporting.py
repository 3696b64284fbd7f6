"""Writes a student's files: those of a run, or one for the `export` command."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from keras_kd.data.images.image_set import ImageSet, load_images
from keras_kd.data.images.opening import open_catalogue
from keras_kd.distiller import MultiTeacherDistiller
from keras_kd.export.formats import FORMATS
from keras_kd.export.served import serving_signature
from keras_kd.export.verified import ExportedFile, export_student, require_free
from keras_kd.files import Location
from keras_kd.graph.feeding import Feeder
from keras_kd.messages import Reporter
from keras_kd.teachers.teacher import Teacher
from keras_kd.workflow.job import USUAL_SIZE, own_size
from keras_kd.workflow.loading import import_custom_objects, load_keras_file
from keras_kd.workflow.measures import Classifier
from keras_kd.workflow.run_folder import CLASSES, RESULTS, Record, read_record

CALIBRATION_IMAGES = 256


def export_run(
    distiller: MultiTeacherDistiller,
    student: Classifier,
    images: ImageSet,
    folder: Path,
    formats: Sequence[str],
) -> dict[str, Record]:
    """Each file's figures, or its error. The run can do without any file but the Keras one."""
    files = {}
    for format in formats:
        path = folder / FORMATS[format].file_name
        try:
            file = distiller.export(path, format, overwrite=True, samples=_calibration(images))
            files[path.name] = _figures(file) | student.measure_file(file, images.scored)
        except ValueError as error:
            if format == "keras":
                raise
            files[path.name] = {"format": format, "error": str(error)}
    return files


def export_file(
    source: Path,
    out: Path,
    format: str,
    data: Location | None,
    imports: Sequence[str],
    overwrite: bool,
    reporter: Reporter,
) -> Record:
    """`source` is a run's folder, or the `.keras` file of a student or a distiller."""
    require_free(out, format, overwrite)
    path = source / FORMATS["keras"].file_name if source.is_dir() else source
    model = load_keras_file("model", path, import_custom_objects(imports))
    student = model.student if isinstance(model, MultiTeacherDistiller) else model
    signature = serving_signature(student, None)
    if data is None:
        return _figures(export_student(student, out, format, signature, None, overwrite))

    shape = Feeder(student, "the student").image_shape
    if shape is None:
        raise ValueError(f"`data` is for models of images only. Received: {path}")
    classes = path.with_name(CLASSES)
    catalogue = open_catalogue(data, classes if classes.is_file() else None)
    # The run's seed gives the validation images that its student did not train on.
    results = path.with_name(RESULTS)
    seed = read_record(results)["settings"]["seed"] if results.is_file() else 0
    with tempfile.TemporaryDirectory() as cache:
        size = own_size(student) or USUAL_SIZE
        images = load_images(catalogue, (*size, shape[3] or 3), seed, Path(cache), reporter)
        samples = _calibration(images)
        is_binary = len(images.classes) == 2 and student.outputs[0].shape[-1] == 1
        classifier = Classifier(
            "`model`", Teacher(student), 1 if is_binary else len(images.classes), samples[:8]
        )
        file = export_student(student, out, format, signature, samples, overwrite)
        return _figures(file) | classifier.measure_file(file, images.scored)


def _calibration(images: ImageSet) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(len(images.training))
    return images.training.pixels[rows[:CALIBRATION_IMAGES]]


def _figures(file: ExportedFile) -> Record:
    return {"format": file.format, "size": file.size, "difference": file.difference}
