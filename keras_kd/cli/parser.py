"""The command's arguments. Those of `distill` and `check` are the fields of `Settings`."""

import argparse
from pathlib import Path
from typing import Any

from keras_kd import __version__
from keras_kd.export.formats import FORMATS
from keras_kd.teachers.scaling import BGR, SCALINGS
from keras_kd.workflow.settings import AUGMENTATIONS, METHODS, OPTIMIZERS, PRECISIONS, Settings

SUMMARIES = {
    "quickstart": "train three small teachers on a sample of Fashion-MNIST, and distil them",
    "distill": "distil teachers into a student, export it and report; run it again to resume",
    "check": "score each teacher on the images, and name the likely cause where one fails",
    "export": "write a student in another format, and verify the file",
}
DATA_HELP = "class folders, an .npz file, or a tfds name or prepared folder"
# The arguments whose flags are not their names in Python.
FLAGS = {"teachers": "--teacher", "imports": "--import", "formats": "--format", "samples": "--data"}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "keras-kd", description="Multi-teacher knowledge distillation."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="command", dest="command")
    quickstart, distill, check, export = (
        commands.add_parser(name, help=summary, description=summary)
        for name, summary in SUMMARIES.items()
    )
    _add(quickstart, "--out", "the run's folder", type=Path, required=True)
    _add(quickstart, "--seed", "seeds every model", type=int, default=0)
    _add_inputs(distill)
    _add_training(distill)
    _add_inputs(check)
    _add_export(export)
    return parser


def _add_inputs(parser: argparse.ArgumentParser) -> None:
    keys = ", ".join(scaling.key for scaling in SCALINGS)
    teacher = "a .keras file, a SavedModel folder or a keras-hub preset; repeat it for each"
    _add_list(parser, "--teacher", teacher, dest="teachers", metavar="MODEL", required=True)
    _add(parser, "--data", DATA_HELP, required=True)
    order = "the class names, one on each line, in the order of the teachers' outputs"
    _add(parser, "--classes", order, metavar="FILE")
    pixels = f"the pixels that a teacher expects, such as big=0..1 for big.keras: {keys}; add {BGR}"
    _add_list(parser, "--preprocess", f"{pixels} for BGR", type=_pair, metavar="TEACHER=PIXELS")
    _add_imports(parser)
    size = "the student's, as one side or height and width (default: the teachers', or the images')"
    _add(parser, "--image-size", size, type=int, nargs="+", metavar="SIDE")
    _add(parser, "--seed", "seeds the split, the weights and the views", type=int, default=0)


def _add_training(parser: argparse.ArgumentParser) -> None:
    student = "a name in kd.models or keras.applications, or a .keras file"
    _add(parser, "--student", student, required=True)
    _add(parser, "--out", "the run's folder", required=True)
    _add(parser, "--epochs", "passes over the images", type=int, default=Settings.epochs)
    methods = f"one or more of {', '.join(METHODS)}"
    _add(parser, "--method", methods, nargs="+", default=Settings.method)
    _add(parser, "--batch-size", "images in a step", type=int, default=Settings.batch_size)
    _add(parser, "--optimizer", " or ".join(OPTIMIZERS), default=Settings.optimizer)
    rate = "the peak rate (default: 0.005, or 0.001 for a student that has weights)"
    _add(parser, "--learning-rate", rate, type=float)
    _add_switch(parser, "--pretrained", "start a keras.applications student from ImageNet weights")
    _add(parser, "--unlabelled", "further images, without classes", metavar="FOLDER")
    kinds = f"any of {', '.join(AUGMENTATIONS)}; give the flag alone for none"
    _add(parser, "--augment", kinds, nargs="*", default=Settings.augment, metavar="KIND")
    views = "views of each image to store, or 0 for live teachers (default: chosen)"
    _add(parser, "--views", views, type=int)
    _add(parser, "--teacher-precision", ", ".join(PRECISIONS), default="auto", metavar="TYPE")
    _add_switch(parser, "--baseline", "also train the student alone, with the same steps and seed")
    formats = "also export as litert, litert_int8 or onnx"
    _add_list(parser, "--format", formats, dest="formats", metavar="FORMAT")
    _add_switch(parser, "--allow-weak-teachers", "go on when the check of the teachers fails")


def _add_export(parser: argparse.ArgumentParser) -> None:
    _add(parser, "model", "a run's folder, or a .keras file", type=Path)
    _add(parser, "--out", "the file, or a SavedModel's folder", type=Path, required=True)
    _add(parser, "--format", f"{', '.join(FORMATS)} (default: by the suffix of --out)")
    _add(parser, "--data", f"to calibrate int8 and to score the file: {DATA_HELP}")
    _add_imports(parser)
    _add_switch(parser, "--overwrite", "replace an earlier export")


def _add_imports(parser: argparse.ArgumentParser) -> None:
    module = "a module or .py file that defines custom layers"
    _add_list(parser, "--import", module, dest="imports", metavar="MODULE")


def _add(parser: argparse.ArgumentParser, flag: str, help: str, **options: Any) -> None:
    if (default := options.get("default")) not in (None, []):
        help += f" (default: {' '.join(default) if isinstance(default, tuple) else default})"
    parser.add_argument(flag, help=help, **options)


def _add_list(parser: argparse.ArgumentParser, flag: str, help: str, **options: Any) -> None:
    _add(parser, flag, help, action="extend", nargs="+", default=[], **options)


def _add_switch(parser: argparse.ArgumentParser, flag: str, help: str) -> None:
    _add(parser, flag, help, action="store_true")


def _pair(text: str) -> tuple[str, str]:
    name, _, pixels = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"must be like big=0..1. Received: {text}")
    return Path(name).name.removesuffix(".keras"), pixels
