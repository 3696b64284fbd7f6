import os
from pathlib import Path

from keras_kd.teachers.store.manifest import Manifest, Shard
from keras_kd.teachers.store.parts import find_parts
from keras_kd.teachers.store.shards import shard_path


class TeacherStore:
    """Views of a dataset with the teachers' outputs, as `precompute` wrote them. `fit` takes one.

    Args:
        path: The store's folder.

    Attributes:
        views: The number of views of each sample.
        samples: The number of samples in a view.
        size: The bytes on disk.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        parts = {folder: Manifest.load(folder) for folder in find_parts(self.path) or [self.path]}
        self.manifest = next(iter(parts.values()))
        self.views = self.manifest.finished_views
        self.shards: list[dict[Path, Shard]] = [{} for _ in range(self.views)]
        for folder, manifest in parts.items():
            self._require_usable(folder, manifest)
            for view, shards in enumerate(self.shards):
                shards |= listed_shards(folder, manifest, view)
        self.verify()
        self.samples = self.samples_in(0)
        self.size = sum(shard.size for view in self.shards for shard in view.values())

    def __repr__(self) -> str:
        return f"TeacherStore({str(self.path)!r}: {self.views} views of {self.samples} samples)"

    def verify(self) -> None:
        for view in self.shards:
            for path, shard in view.items():
                if not is_intact(path, shard):
                    raise ValueError(
                        f"{path} is missing or truncated: it must have {shard.size} bytes. "
                        "Call `precompute` again to repair the store."
                    )

    def samples_in(self, view: int) -> int:
        return sum(shard.samples for shard in self.shards[view].values())

    def _require_usable(self, folder: Path, manifest: Manifest) -> None:
        if manifest.finished_views < manifest.planned_views:
            raise ValueError(
                f"The store at {folder} is unfinished, with {manifest.finished_views} of "
                f"{manifest.planned_views} views. Call `precompute` again to resume it."
            )
        if _contents(manifest) != _contents(self.manifest):
            raise ValueError(
                f"The parts of the store at {self.path} must have the same teachers and method. "
                f"Those of {folder.name} differ from the first part's."
            )


def listed_shards(folder: Path, manifest: Manifest, view: int) -> dict[Path, Shard]:
    return {shard_path(folder, view, i): shard for i, shard in enumerate(manifest.views[view])}


def is_intact(path: Path, shard: Shard) -> bool:
    return path.is_file() and path.stat().st_size == shard.size


def _contents(manifest: Manifest) -> tuple[object, ...]:
    fingerprints = {name: teacher.fingerprint for name, teacher in manifest.teachers.items()}
    return fingerprints, manifest.dtypes, manifest.augmentation, manifest.finished_views
