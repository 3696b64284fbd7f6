from pathlib import Path

import keras
import numpy as np

from keras_kd.teachers.store.manifest import Manifest
from keras_kd.teachers.store.shards import ShardReader, shard_path
from keras_kd.tensors import Nested


class SampleReader:
    """Gathers samples from the shards that they lie in."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self._readers: dict[tuple[int, int], ShardReader] = {}

    def read(self, view: int, rows: np.ndarray, structure: Nested) -> Nested:
        """The given samples of one view, for any nesting of the manifest's field names."""
        starts = np.cumsum([0, *(shard.samples for shard in self.manifest.views[view])])
        shards = np.searchsorted(starts, rows, side="right") - 1
        names = [name for name in keras.tree.flatten(structure) if name is not None]
        fields: dict[str, np.ndarray] = {}
        for index in np.unique(shards).tolist():
            places = np.flatnonzero(shards == index)
            if (view, index) not in self._readers:
                self._readers[view, index] = ShardReader(shard_path(self.folder, view, index))
            records = self._readers[view, index].read(rows[places] - starts[index])
            for name in names:
                if name not in fields:
                    shape = (len(rows), *records.dtype[name].shape)
                    fields[name] = np.empty(shape, self.manifest.dtypes[name])
                fields[name][places] = records[name]
        return keras.tree.map_structure(fields.get, keras.tree.lists_to_tuples(structure))
