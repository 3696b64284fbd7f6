"""Runs the scripts of `examples/` on a few generated samples."""

import runpy
import sys

import keras
import numpy as np
import pytest

from tests.helpers import ROOT
from tests.workflow.helpers import write_folders

pytestmark = [pytest.mark.tensorflow, pytest.mark.slow]


def run_example(name, *arguments, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(ROOT / "examples" / f"{name}.py")


def test_a_table_with_few_labels(tmp_path, monkeypatch):
    sizes = np.random.default_rng(0).normal(size=400)
    rows = [
        f"{size},{'ab'[i % 2]},{'' if i >= 48 else 'big' if size > 0 else 'small'}"
        for i, size in enumerate(sizes)
    ]
    (tmp_path / "table.csv").write_text("\n".join(["size,word,kind", *rows]))
    arguments = (tmp_path / "table.csv", "kind", tmp_path / "student")
    scope = run_example("mostly_unlabelled_table", *arguments, monkeypatch=monkeypatch)
    assert scope["accuracy"] > 0.8
    assert (tmp_path / "student" / "saved_model.pb").is_file()


def test_a_keras_cv_pipeline(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    with tfds.testing.mock_data(num_examples=4):
        scope = run_example("keras_cv_pipeline", "cifar10", tmp_path, monkeypatch=monkeypatch)
    assert len(scope["right"]) == 4
    assert any((tmp_path / "logs").iterdir())


def test_timm_teachers_to_an_int8_mobilenet(tmp_path, monkeypatch):
    for split in ("train", "test"):
        write_folders(tmp_path / "photos" / split)
    arguments = (tmp_path / "photos", tmp_path / "run")
    run = run_example("timm_to_mobilenet", *arguments, monkeypatch=monkeypatch)["run"]
    assert isinstance(run.student, keras.Model)
    assert (tmp_path / "run" / "student_int8.tflite").is_file(), run.export_errors
