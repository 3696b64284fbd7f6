import numpy as np
import pytest
from benchmarks import cifar
from benchmarks.accuracy import fsp_claims, search, tables
from benchmarks.accuracy.pairs import Network, Pair, Teacher
from benchmarks.accuracy.results import Job, Results
from benchmarks.accuracy.run import Call, Run
from benchmarks.accuracy.splits import half_of_the_classes

import keras_kd as kd
from tests.helpers import images

TINY = Network("vgg8", 1 / 32)


def test_every_run_builds_its_method_and_has_a_name_that_outlasts_its_process():
    runs = [*search.defaults(), *search.best(), *search.mixed_views()]
    runs += [run for table in tables.BY_NAME.values() for run in table().values()]
    for run in runs:
        assert "0x" not in repr(run)
        assert all(kd.methods.resolve(call()) for call in run.method)


def test_the_halves_share_no_class():
    split = np.arange(300), np.arange(300) % 100
    first, (x, y) = half_of_the_classes(split, 0), half_of_the_classes(split, 1, each=2)
    assert set(first[0] % 100) == set(range(50))
    assert (x % 100 == y + 50).all()
    assert list(np.bincount(y)) == [2] * 50


def test_steps_to_equal_accuracy_are_interpolated_and_never_extrapolated():
    curve = np.array([30.0, 40.0, 50.0])
    assert fsp_claims.least_to_reach(45, [1, 4, 16], curve) == pytest.approx(8)
    assert fsp_claims.least_to_reach(51, [1, 4, 16], curve) is None


@pytest.mark.slow
@pytest.mark.tensorflow
def test_the_data_can_come_from_tfds():
    import tensorflow_datasets as tfds

    with tfds.testing.mock_data(num_examples=3):
        shapes = [(x.shape, y.shape) for x, y in cifar.load_data(None)]
    assert shapes == [((3, 32, 32, 3), (3,))] * 2


@pytest.mark.slow
def test_a_finished_run_is_not_repeated(tmp_path):
    x, y = images(4, size=32)
    np.savez(tmp_path / "data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    pair = Pair(TINY, (Teacher(TINY, 1),))
    job = Job(
        Run((Call(kd.methods.fsp),), pair, epochs=4, first_stage=0.5, views="fresh"), 1, "test"
    )
    shared = Job(Run((Call(kd.methods.ca_mkd),), pair, epochs=2), 1, "test")
    results = Results(tmp_path / "data.npz", tmp_path)
    results.complete([job, shared], workers=1)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    results.complete([job, shared], workers=1)
    assert kd.TeacherStore(shared.run.shared_views.path(tmp_path)).views == 40
    assert results.top1(job) in (0, 25, 50, 75, 100)
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
