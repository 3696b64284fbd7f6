"""Writing a store, and what is on disk afterwards."""

import itertools
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import keras_kd as kd
from keras_kd.teachers.store import quantization, shards
from tests.helpers import convnet, distiller, fit, images, run_python
from tests.teachers.store.helpers import Augmented, records, teachers, write

KILLED_WRITER = """
import os, signal, sys
import numpy as np
from keras_kd.teachers.store import precompute
from tests.teachers.store.helpers import Augmented, write
precompute.SHARD_BYTES = 1
save, saved = np.save, []

def save_or_die(path, *arguments, **options):
    if len(saved) == 8:
        path.write_bytes(b"half a shard")
        os.kill(os.getpid(), signal.SIGKILL)
    saved.append(save(path, *arguments, **options))

np.save = save_or_die
write(sys.argv[1], Augmented(), views=2)
"""


@pytest.fixture
def written(monkeypatch):
    """The paths of the shards, as they are written."""
    paths, write_shard = [], shards.write_shard
    monkeypatch.setattr(shards, "write_shard", lambda p, f: (write_shard(p, f), paths.append(p)))
    return paths


def kinds(store):
    return {key.split(":")[0] for key in store.manifest.teachers["teacher_0"].signals}


def test_it_keeps_only_what_the_method_needs(tmp_path):
    assert kinds(write(tmp_path / "kd", *images(), method="kd")) == {"output"}
    signals = write(tmp_path / "ca", *images()).manifest.teachers["teacher_0"].signals
    assert sorted(signals.values()) == ["float32", "uint8"]


@pytest.mark.parametrize(("width", "kind"), [(2, "flow"), (64, "map")])
def test_fsp_keeps_the_smaller_of_maps_and_matrices(tmp_path, width, kind):
    model = distiller(convnet(), convnet(width), "fsp", rate=0.0)
    store = model.precompute(*images(), path=tmp_path, verbose=0)
    assert kinds(store) == {"output", kind}
    assert fit(model, store) == pytest.approx(fit(model, *images()), rel=0.02)


def test_a_map_with_one_huge_channel_gets_sixteen_bits():
    values = np.random.default_rng(0).normal(size=(2, 50, 4000)).astype("float32")
    assert quantization.narrowest_dtype(values) == "uint8"
    values[:, 0, 0] = 300
    assert quantization.narrowest_dtype(values) == "uint16"


def test_it_announces_about_the_size_that_it_takes(tmp_path, capsys):
    x, y = images(256)
    store = write(tmp_path, x, y, batch_size=256, verbose=2)
    assert f"Storing 1 view of 256 samples in {tmp_path}: " in (said := capsys.readouterr().out)
    kilobytes = float(said.split(": ")[1].split(" kB")[0])
    assert 1000 * kilobytes == pytest.approx(store.size, rel=0.01)


def test_a_store_larger_than_the_free_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2000))
    with pytest.raises(OSError, match=r"it needs .* kB, and 2.0 kB are free"):
        write(tmp_path / "store", *images())
    assert not (tmp_path / "store").exists()


def test_it_resumes_after_a_kill_and_equals_an_unbroken_store(tmp_path, written):
    run_python(KILLED_WRITER, tmp_path / "killed", status=-9)
    with pytest.raises(ValueError, match="unfinished, with 1 of 2 views"):
        kd.TeacherStore(tmp_path / "killed")
    resumed = write(tmp_path / "killed", Augmented(), views=2)
    assert len(written) == 12 - 8
    assert not list(resumed.path.rglob(".partial*"))
    unbroken = write(tmp_path / "unbroken", Augmented(), views=2)
    for view in range(2):
        assert records(resumed, view).tobytes() == records(unbroken, view).tobytes()


def test_a_view_that_was_cut_off_in_another_shuffle_is_written_anew(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        counter, write_shard = itertools.count(), shards.write_shard
        patch.setattr(shards, "write_shard", lambda *a: (1 / (8 - next(counter)), write_shard(*a)))
        with pytest.raises(ZeroDivisionError):
            write(tmp_path / "cut", Augmented(seed=0), views=2)
    resumed = write(tmp_path / "cut", Augmented(seed=1), views=2)
    other = write(tmp_path / "other", Augmented(seed=1), views=2)
    assert records(resumed, 1).tobytes() == records(other, 1).tobytes()


def test_a_finished_store_is_reused_and_can_gain_views(tmp_path, written):
    write(tmp_path, Augmented(), views=1)
    write(tmp_path, Augmented(), views=1)
    assert len(written) == 6
    assert write(tmp_path, Augmented(), views=2).views == 2
    assert len(written) == 12


def test_a_truncated_shard_is_named_and_repaired(tmp_path, written):
    store = write(tmp_path, Augmented(), views=1)
    whole = (shard := written[-1]).read_bytes()
    shard.write_bytes(whole[:-10])
    with pytest.raises(ValueError, match=f"{shard.name} is missing or truncated"):
        fit(distiller(convnet(), teachers()), store)
    write(tmp_path, Augmented(), views=1)
    assert shard.read_bytes() == whole


def test_a_damaged_or_newer_manifest_is_refused(tmp_path):
    write(tmp_path, *images())
    text = (path := tmp_path / "manifest.json").read_text()
    path.write_text(json.dumps(json.loads(text) | {"format_version": 99}))
    with pytest.raises(ValueError, match="format version 99.*Upgrade"):
        kd.TeacherStore(tmp_path)
    path.write_text(text[:100])
    with pytest.raises(ValueError, match="damaged or truncated"):
        kd.TeacherStore(tmp_path)


def test_nothing_is_overwritten_unasked(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="must be new, empty or a teacher store"):
        write(tmp_path, *images(), overwrite=True)

    path = tmp_path / "store"
    before = records(write(path, *images()), 0).tobytes()
    with pytest.raises(FileExistsError, match="other data"):
        write(path, *images(seed=1))
    with pytest.raises(FileExistsError, match="other objectives"):
        write(path, *images(), method="kd")
    assert records(kd.TeacherStore(path), 0).tobytes() == before
    assert write(path, *images(5), overwrite=True).samples == 5


def test_a_generator_needs_to_be_told_the_length_of_a_view(tmp_path):
    def endless():
        yield from (images(4, seed=seed) for seed in itertools.count())

    with pytest.raises(ValueError, match="`steps_per_view` must be given"):
        write(tmp_path, endless())
    store = write(tmp_path, endless(), steps_per_view=2, views=2)
    np.testing.assert_array_equal(records(store, 1)["x"][:4], images(4, seed=2)[0])
