"""Writes a store shard by shard, and picks up where an earlier writer stopped."""

from collections.abc import Iterator
from pathlib import Path

from keras_kd.data import arrays
from keras_kd.data.source import Batch
from keras_kd.teachers.panel import Panel
from keras_kd.teachers.store import shards
from keras_kd.teachers.store.encoding import encode
from keras_kd.teachers.store.manifest import Manifest, Shard
from keras_kd.teachers.store.matching import probe
from keras_kd.teachers.store.parts import Seal
from keras_kd.teachers.store.teacher_store import is_intact
from keras_kd.teachers.store.views import ViewStream


class StoreWriter:
    """Fills `folder` with views from `stream`, and with the panel's outputs on them."""

    def __init__(self, folder: Path, manifest: Manifest, panel: Panel, stream: ViewStream) -> None:
        self.folder = folder
        self.manifest = manifest
        self.panel = panel
        self.stream = stream

    def write(self, views: int) -> Iterator[int]:
        """Yields the number of samples in each shard, as it is done."""
        manifest = self.manifest
        was_whole = manifest.finished_views >= manifest.planned_views and all(
            self._is_finished(view) for view in range(manifest.finished_views)
        )
        manifest.planned_views = max(views, manifest.finished_views)
        for view in range(manifest.planned_views):
            if self._is_finished(view):
                yield from self._pass_over(view, must_replay=was_whole and view == 0)
            else:
                yield from self._write_view(view)

    def _is_finished(self, view: int) -> bool:
        return view < self.manifest.finished_views and all(
            is_intact(shards.shard_path(self.folder, view, index), shard)
            for index, shard in enumerate(self.manifest.views[view])
        )

    def _next_shards(self) -> Iterator[Batch]:
        return arrays.rebatch(self.stream.next_view(), self.manifest.shard_samples)

    def _pass_over(self, view: int, must_replay: bool) -> Iterator[int]:
        """Reads a finished view's data, so that a seeded dataset moves on to the next view."""
        listed = self.manifest.views[view]
        digests, total = [], 0
        for batch in self._next_shards():
            digests += [arrays.digest(tuple(batch))] if must_replay else []
            total += arrays.count_samples(batch)
            yield arrays.count_samples(batch)
        is_other = must_replay and digests != [shard.digest for shard in listed]
        if is_other or total != sum(shard.samples for shard in listed):
            raise FileExistsError(
                f"{self.folder} holds a store of other data, or of other random views. Open it "
                "with `kd.TeacherStore(path)`, or replace it by passing `overwrite=True`."
            )

    def _write_view(self, view: int) -> Iterator[int]:
        manifest = self.manifest
        if view == len(manifest.views):
            manifest.views.append([])
        listed = manifest.views[view]
        kept = 0
        for index, batch in enumerate(self._next_shards()):
            path, digest = shards.shard_path(self.folder, view, index), arrays.digest(tuple(batch))
            is_same = index < len(listed) and listed[index].digest == digest
            if not (is_same and is_intact(path, listed[index])):
                # Later shards may come from another shuffle, and would repeat samples.
                del listed[index:]
                manifest.finished_views = min(manifest.finished_views, view)
                manifest.save(self.folder)
                listed.append(self._write_shard(path, batch, digest, is_first=view == index == 0))
                manifest.save(self.folder)
            kept = index + 1
            yield arrays.count_samples(batch)
        del listed[kept:]
        manifest.finished_views = max(manifest.finished_views, view + 1)
        manifest.save(self.folder)

    def _write_shard(self, path: Path, batch: Batch, digest: str, is_first: bool) -> Shard:
        Seal.remove(self.folder)
        if is_first:
            for name, teacher in self.panel.teachers.items():
                self.manifest.teachers[name].probe = probe(teacher, batch.x)
        signals = {name: stored.signals for name, stored in self.manifest.teachers.items()}
        record = encode(self.panel, signals, batch, self.manifest.batch_size)
        shards.write_shard(path, shards.to_fields(shards.with_compact_inputs(record)))
        return Shard(arrays.count_samples(batch), path.stat().st_size, digest)
