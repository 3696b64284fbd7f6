import os
from pathlib import Path

from keras_kd.teachers.store.manifest import Manifest, Shard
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
        self.manifest = Manifest.load(self.path)
        self.views = self.manifest.finished_views
        self.verify()
        self.samples = self.samples_in(0)
        self.size = sum(shard.size for view in self.manifest.views for shard in view)

    def __repr__(self) -> str:
        return f"TeacherStore({str(self.path)!r}: {self.views} views of {self.samples} samples)"

    def verify(self) -> None:
        if self.views < self.manifest.planned_views:
            raise ValueError(
                f"The store at {self.path} is unfinished, with {self.views} of "
                f"{self.manifest.planned_views} views. Call `precompute` again to resume it."
            )
        for view, shards in enumerate(self.manifest.views[: self.views]):
            for index, shard in enumerate(shards):
                if not is_intact(path := shard_path(self.path, view, index), shard):
                    raise ValueError(
                        f"{path} is missing or truncated: it must have {shard.size} bytes. "
                        "Call `precompute` again to repair the store."
                    )

    def samples_in(self, view: int) -> int:
        return sum(shard.samples for shard in self.manifest.views[view])


def is_intact(path: Path, shard: Shard) -> bool:
    return path.is_file() and path.stat().st_size == shard.size
