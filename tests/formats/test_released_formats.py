"""Files that released versions wrote. They are never regenerated.

Each folder holds a distiller after one epoch from its store, and `expected.json`: the logs of the
epoch that came next.
"""

import json
from pathlib import Path

import keras
import pytest

import keras_kd as kd
from tests.helpers import convnet, distiller, fit

pytestmark = [pytest.mark.core, pytest.mark.parametrize("version", ["v1"])]


def teachers(folder):
    return [keras.saving.load_model(folder / f"teacher_{index}.keras") for index in range(2)]


def assert_trains_on(model, folder):
    expected = json.loads((folder / "expected.json").read_text())
    logs = fit(model, kd.TeacherStore(folder / "store"), batch_size=2)
    assert logs == pytest.approx(expected, rel=1e-3)


def test_a_saved_distiller_trains_on_from_its_store(version):
    folder = Path(__file__).with_name(version)
    model = keras.saving.load_model(folder / "distiller.keras")
    model.attach_teachers(teachers(folder))
    assert_trains_on(model, folder)


def test_a_checkpoint_trains_on(version):
    folder = Path(__file__).with_name(version)
    compiling = {"optimizer": keras.optimizers.Adam(0.01)}
    model = distiller(convnet(2), teachers(folder), ["ca_mkd", "fsp"], compiling=compiling)
    model.load_weights(folder / "checkpoint.weights.h5")
    assert_trains_on(model, folder)


def test_a_store_in_parts_trains_on(version):
    folder = Path(__file__).with_name(version)
    store = kd.TeacherStore(folder / "store_in_parts")
    logs = fit(distiller(teachers(folder)[1], teachers(folder)[0], "kd", rate=0.0), store)
    assert (store.samples, store.views) == (3, 1)
    assert logs["logit_loss"] > 0
