import pytest


@pytest.fixture(autouse=True)
def shards_of_one_batch(monkeypatch):
    monkeypatch.setattr("keras_kd.teachers.store.precompute.SHARD_BYTES", 1)
