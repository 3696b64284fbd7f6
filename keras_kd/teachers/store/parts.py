"""Several workers write one store as parts, each of which is a store of its own samples."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from keras_kd.files import staged

FORMAT_VERSION = 1
FILE_NAME = "part.json"
PATTERN = "part_*_of_*"


class Part(NamedTuple):
    """Of every `total` samples in a row, it takes the one at `position`."""

    position: int
    total: int

    @classmethod
    def of(cls, part: object) -> "Part":
        match part:
            case (int(position), int(total)) if 0 <= position < total:
                return cls(position, total)
        raise ValueError(
            "`part` must be `(index, count)`, with an index from 0 and below the count. "
            f"Received: part={part!r}"
        )

    def folder(self, store: Path) -> Path:
        return store / f"part_{self.position}_of_{self.total}"

    def require_fits(self, store: Path) -> None:
        """Workers never touch one another's files, so they cannot replace another store."""
        entries = store.iterdir() if store.is_dir() else ()
        if other := next((x for x in entries if not x.match(f"part_*_of_{self.total}")), None):
            raise FileExistsError(
                f"`path` must be new, empty or a store in {self.total} parts. Received: {store}, "
                f"which holds {other.name}. Use as many workers as before, or delete the folder."
            )


@dataclass
class Seal:
    """Marks a part as finished. `orders` has a digest of each whole view, other parts included."""

    orders: list[str]
    format_version: int = FORMAT_VERSION

    def save(self, folder: Path) -> None:
        with staged(folder / FILE_NAME) as draft:
            draft.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @staticmethod
    def remove(folder: Path) -> None:
        (folder / FILE_NAME).unlink(missing_ok=True)

    @classmethod
    def load(cls, folder: Path) -> "Seal":
        path = folder / FILE_NAME
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] == FORMAT_VERSION:
                return cls(**fields)
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"The store at {folder.parent} is unfinished: {path} is missing or damaged. "
                "Call `precompute` again for that part."
            ) from error
        raise ValueError(f"{path} has format version {fields['format_version']}. Upgrade keras-kd.")


def find_parts(store: Path) -> list[Path]:
    """The folders of a store's parts, if it has any. They must be finished, and fit together."""
    if (first := next(store.glob(PATTERN), None)) is None:
        return []
    total = int(first.name.rpartition("_")[2])
    folders = [Part(position, total).folder(store) for position in range(total)]
    if len({tuple(Seal.load(folder).orders) for folder in folders}) > 1:
        raise ValueError(
            f"The parts of the store at {store} would repeat some samples and miss others: their "
            "writers read other data, in another order, or for another number of views. Give them "
            "one seed, and write the store again with `overwrite=True`."
        )
    return folders
