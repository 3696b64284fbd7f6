"""Decides what a store keeps of each teacher, and turns batches into that."""

import functools
from collections.abc import Callable

import numpy as np

from keras_kd.data import arrays
from keras_kd.data.source import Batch
from keras_kd.teachers.forms import Arrays
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.teachers.panel import Panel
from keras_kd.teachers.signals import derive, source_keys
from keras_kd.teachers.store.quantization import narrowest_dtype, quantize
from keras_kd.tensors import Nested
from keras_kd.tensors.backend import compile_inference


def choose_signals(teacher: FrozenTeacher, values: Arrays) -> dict[str, str]:
    """The dtype of each signal to keep. Outputs are small, and let other methods use the store."""
    kept = {key for key in values if key.startswith("output")}
    kept |= {key for key in teacher.needs if key.startswith("map")}
    flows = [key for key in teacher.needs if key.startswith("flow")]
    maps = {source for key in flows for source in source_keys(key)} - kept
    values = values | _deriver(tuple(flows))(values)
    dtypes = {
        key: "float32" if key.startswith("output") else narrowest_dtype(values[key])
        for key in (*kept, *maps, *flows)
    }
    kept.update(
        min(
            maps,
            flows,
            key=lambda keys: sum(values[k].size * np.dtype(dtypes[k]).itemsize for k in keys),
        )
    )
    return {key: dtypes[key] for key in sorted(kept)}


def encode(
    panel: Panel, signals: dict[str, dict[str, str]], batch: Batch, batch_size: int
) -> dict[str, Nested]:
    """The records of a batch of any size. The teachers see `batch_size` samples at a time."""
    parts = [
        {name: _encode(name, values, signals[name]) for name, values in panel.infer(x).items()}
        for x in arrays.split(batch.x, batch_size)
    ]
    return batch._asdict() | {"teachers": arrays.concatenate(parts)}


def _encode(name: str, values: Arrays, dtypes: dict[str, str]) -> dict[str, Nested]:
    if missing := tuple(key for key in dtypes if key not in values):
        values = values | _deriver(missing)(values)
    if not all(np.isfinite(values[key]).all() for key in dtypes):
        raise ValueError(f"{name} must give finite outputs. It gave NaN or infinity on this data.")
    return {
        key: values[key] if dtype == "float32" else quantize(values[key], dtype)
        for key, dtype in dtypes.items()
    }


@functools.cache
def _deriver(keys: tuple[str, ...]) -> Callable[[Arrays], Arrays]:
    return compile_inference(lambda values: {key: derive(values, key) for key in keys}, [])
