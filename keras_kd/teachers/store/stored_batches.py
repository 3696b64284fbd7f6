import math

import keras
import numpy as np

from keras_kd.data.source import SAMPLE_COUNT, Batch
from keras_kd.devices import Devices
from keras_kd.teachers.annotation import annotated, as_part_of
from keras_kd.teachers.panel import Panel, Statistics
from keras_kd.teachers.signals import MapStatistics, output_key
from keras_kd.teachers.store.matching import find_stored, stored_keys
from keras_kd.teachers.store.reader import SampleReader
from keras_kd.teachers.store.teacher_store import TeacherStore
from keras_kd.tensors import Nested


class StoredBatches(keras.utils.PyDataset):
    """A store as training data. Each pass reads the next view, in an order of its own.

    A worker reads only its own part of each batch.

    Attributes:
        next_pass: The number of the pass that starts with the next reading of batch 0.
    """

    def __init__(
        self, store: TeacherStore, batch_size: int | None, shuffle: bool, devices: Devices
    ) -> None:
        super().__init__()
        store.verify()
        self.store = store
        self.batch_size = batch_size or store.manifest.batch_size
        self.shuffle = shuffle
        self.devices = devices
        self.next_pass = 0
        self._reader = SampleReader(store.shards, store.manifest.dtypes)
        self._structure = Batch(*(store.manifest.structure[name] for name in Batch._fields))
        self._start_pass()

    def sample(self) -> Batch:
        """The first samples, without the teachers' outputs."""
        count = min(SAMPLE_COUNT, self.store.manifest.views[0][0].samples)
        return Batch(*self._reader.read(0, np.arange(count), tuple(self._structure)))

    def known_labels(self) -> Nested:
        return self.sample().y

    def serve(self, panel: Panel, augmentation: list[str]) -> Statistics:
        """Selects what the panel's objectives need, and returns the statistics of its maps."""
        manifest = self.store.manifest
        if augmentation and augmentation != manifest.augmentation:
            raise ValueError(
                f"The store at {self.store.path} must have been written through the student's "
                f"leading random layers, {augmentation}. It went through: {manifest.augmentation}"
            )
        x = self.sample().x
        fields, statistics = {}, {}
        for name, teacher in panel.teachers.items():
            stored_name = find_stored(manifest, teacher, x, self.store.path)
            stored = manifest.teachers[stored_name]
            keys = stored_keys(teacher.needs, stored.signals)
            fields[name] = {key: manifest.structure["teachers"][stored_name][key] for key in keys}
            statistics[name] = {k: MapStatistics(*pair) for k, pair in stored.statistics.items()}
            outputs = map(output_key, teacher.layout.outputs)
            teacher.extractor.assume_activations([stored.activations.get(key) for key in outputs])
        self._served = self._structure._replace(x=annotated(self._structure.x, fields)).packed()
        return statistics

    def __len__(self) -> int:
        return math.ceil(self.store.samples / self.batch_size)

    def __getitem__(self, index: int) -> Nested:
        if index == 0:
            self._start_pass()
        rows = self._order[index * self.batch_size : (index + 1) * self.batch_size]
        x, *rest = self._reader.read(
            self._view, rows[self.devices.own_rows(len(rows))], self._served
        )
        return as_part_of(x, len(rows)) if self.devices.workers > 1 else x, *rest

    def _start_pass(self) -> None:
        self._view = self.next_pass % self.store.views
        count = self.store.samples_in(self._view)
        # The order follows from the pass alone, so a resumed run repeats an unbroken one.
        order = (
            np.random.default_rng(self.next_pass).permutation(count)
            if self.shuffle
            else np.arange(count)
        )
        # A dataset that drops samples at random gives views of slightly different lengths.
        self._order = np.resize(order, self.store.samples)
