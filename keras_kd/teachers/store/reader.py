from pathlib import Path

import keras
import numpy as np

from keras_kd.teachers.store.manifest import Shard
from keras_kd.teachers.store.shards import ShardReader
from keras_kd.tensors import Nested


class SampleReader:
    """Gathers samples from each view's `shards`, and reads each field as `dtypes` says."""

    def __init__(self, shards: list[dict[Path, Shard]], dtypes: dict[str, str]) -> None:
        self.dtypes = dtypes
        self._paths = [list(view) for view in shards]
        self._starts = [np.cumsum([0, *(x.samples for x in view.values())]) for view in shards]
        self._readers: dict[tuple[int, int], ShardReader] = {}

    def read(self, view: int, rows: np.ndarray, structure: Nested) -> Nested:
        """The given samples of one view, for any nesting of the manifest's field names."""
        starts = self._starts[view]
        shards = np.searchsorted(starts, rows, side="right") - 1
        names = [name for name in keras.tree.flatten(structure) if name is not None]
        fields: dict[str, np.ndarray] = {}
        for index in np.unique(shards).tolist():
            places = np.flatnonzero(shards == index)
            if (view, index) not in self._readers:
                self._readers[view, index] = ShardReader(self._paths[view][index])
            records = self._readers[view, index].read(rows[places] - starts[index])
            for name in names:
                if name not in fields:
                    shape = (len(rows), *records.dtype[name].shape)
                    fields[name] = np.empty(shape, self.dtypes[name])
                fields[name][places] = records[name]
        return keras.tree.map_structure(fields.get, keras.tree.lists_to_tuples(structure))
