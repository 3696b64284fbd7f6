"""The file that says what a store holds. A shard exists only once it is listed here."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from keras_kd.files import staged

FORMAT_VERSION = 1
FILE_NAME = "manifest.json"


@dataclass
class StoredTeacher:
    """What identifies a teacher, and what was learned about it while it ran.

    Attributes:
        probe: A few numbers from the first stored sample, as the teacher was fed it.
        signals: For each stored signal, the dtype that holds it.
        statistics: For each map that was measured, its scale and whether it is signed.
        activations: For each output's key, the activation that it ends in.
    """

    fingerprint: str
    probe: list[float]
    precision: str | None
    signals: dict[str, str]
    statistics: dict[str, tuple[float, bool]]
    activations: dict[str, str | None]


@dataclass
class Shard:
    """One `.npy` file. `digest` covers its inputs, labels and sample weights."""

    samples: int
    size: int
    digest: str


@dataclass
class Manifest:
    """The contents of `manifest.json`.

    Attributes:
        structure: The nesting of a record, with the names of the shards' fields as its leaves.
        dtypes: For each field, the dtype that it is read as.
        augmentation: The student's own leading random layers, which the views went through.
        batch_size: That of the data, which `fit` uses unless it is given another.
        views: The shards of each view. The last view may be unfinished.
    """

    teachers: dict[str, StoredTeacher]
    structure: dict[str, Any]
    dtypes: dict[str, str]
    augmentation: list[str]
    batch_size: int
    record_bytes: int
    shard_samples: int
    planned_views: int
    finished_views: int = 0
    views: list[list[Shard]] = field(default_factory=list)
    format_version: int = FORMAT_VERSION

    def save(self, folder: Path) -> None:
        with staged(folder / FILE_NAME) as draft:
            draft.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        path = folder / FILE_NAME
        if not path.is_file():
            raise FileNotFoundError(f"{folder} is not a teacher store: it has no {FILE_NAME}.")
        try:
            fields = json.loads(path.read_bytes())
            if (version := fields["format_version"]) == FORMAT_VERSION:
                fields["teachers"] = {n: StoredTeacher(**t) for n, t in fields["teachers"].items()}
                fields["views"] = [[Shard(**shard) for shard in view] for view in fields["views"]]
                return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is damaged or truncated: {error!r}") from error
        raise ValueError(
            f"The store at {folder} has format version {version}, and this keras-kd reads "
            f"version {FORMAT_VERSION}. Upgrade keras-kd."
        )
