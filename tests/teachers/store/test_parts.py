"""A store that several processes write, knowing nothing of one another."""

import numpy as np
import pytest

import keras_kd as kd
from keras_kd.data.arrays import digest
from keras_kd.teachers.store.reader import SampleReader
from tests.helpers import convnet, distiller, fit, images
from tests.teachers.store.helpers import Augmented, teachers, write


def rows(store, view):
    reader = SampleReader(store.shards, store.manifest.dtypes)
    x = reader.read(view, np.arange(store.samples_in(view)), store.manifest.structure["x"])
    return sorted(image.tobytes() for image in x)


def test_the_parts_hold_each_sample_once_and_train_as_the_whole_does(tmp_path):
    whole = write(tmp_path / "whole", Augmented(), method="kd", views=2)
    for index in (2, 0):
        assert write(tmp_path / "parts", Augmented(), method="kd", views=2, part=(index, 3)) is None
    with pytest.raises(ValueError, match="unfinished: .*part_1_of_3"):
        kd.TeacherStore(tmp_path / "parts")
    write(tmp_path / "parts", Augmented(), method="kd", views=2, part=(1, 3))
    parts = kd.TeacherStore(tmp_path / "parts")
    assert [rows(parts, view) for view in range(2)] == [rows(whole, view) for view in range(2)]

    loss = {"loss": "categorical_crossentropy"}
    model = distiller(convnet(activation="softmax", norm=False), teachers(), "kd", 0.0, loss)
    assert fit(model, parts) == pytest.approx(fit(model, whole, epochs=2), rel=1e-4)


def test_a_damaged_part_is_repaired_by_its_own_writer(tmp_path):
    for index in range(2):
        write(tmp_path, *images(), method="kd", part=(index, 2))
    before = rows(kd.TeacherStore(tmp_path), 0)
    next(tmp_path.glob("part_1*/*/*.npy")).write_bytes(b"cut")
    with pytest.raises(ValueError, match="part_1_of_2.* is missing or truncated"):
        kd.TeacherStore(tmp_path)
    write(tmp_path, *images(), method="kd", part=(1, 2))
    assert rows(kd.TeacherStore(tmp_path), 0) == before


def test_parts_of_other_orders_or_methods_are_refused(tmp_path):
    x, y = images()
    write(tmp_path, x, y, method="kd", part=(0, 2))
    write(tmp_path, x[::-1], y[::-1], method="kd", part=(1, 2))
    with pytest.raises(ValueError, match="repeat some samples and miss others"):
        kd.TeacherStore(tmp_path)
    write(tmp_path, x, y, part=(1, 2), overwrite=True)
    with pytest.raises(ValueError, match="same teachers and method"):
        kd.TeacherStore(tmp_path)
    with pytest.raises(FileExistsError, match="a store in 3 parts"):
        write(tmp_path, x, y, part=(0, 3))
    with pytest.raises(FileExistsError, match="written in parts"):
        write(tmp_path, x, y)


def test_other_orders_are_noticed_where_no_sample_has_a_label(tmp_path):
    x, y = images()[0], np.full(8, -1)
    write(tmp_path, x, y, method="kd", part=(0, 2))
    write(tmp_path, x[::-1], y, method="kd", part=(1, 2))
    with pytest.raises(ValueError, match="repeat some samples and miss others"):
        kd.TeacherStore(tmp_path)


def test_a_refused_writer_leaves_the_store_usable(tmp_path):
    write(tmp_path, *images(), method="kd", part=(0, 1))
    with pytest.raises(FileExistsError, match="other data"):
        write(tmp_path, *images(seed=1), method="kd", part=(0, 1))
    assert kd.TeacherStore(tmp_path).samples == 8


def test_the_digest_of_strings_is_that_of_their_text():
    first, same, other = (np.array([f"word {n}"], object) for n in (1, 1, 2))
    assert digest(first) == digest(same) != digest(other)


@pytest.mark.parametrize("part", [(2, 2), (-1, 2), 1, (0.5, 2)])
def test_a_part_that_cannot_be_is_refused(part, tmp_path):
    with pytest.raises(ValueError, match="`part` must be"):
        write(tmp_path, *images(), part=part)
