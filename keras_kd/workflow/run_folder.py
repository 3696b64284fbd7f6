"""A run's folder: its outputs, and a folder with what an unfinished run resumes from."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from keras_kd.export.formats import FORMATS
from keras_kd.files import is_occupied, remove_drafts, staged

FORMAT_VERSION = 2
RESULTS, REPORT, CLASSES = "results.json", "report.html", "classes.txt"
OUTPUTS = (RESULTS, REPORT, CLASSES, *(known.file_name for known in FORMATS.values()))
Record = dict[str, Any]


class RunFolder:
    """Belongs to one run, from the moment that its teachers pass the check.

    Attributes:
        record: What the run that is here has written down, or `None` if none has started.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.work = path / "keras_kd_work"
        self.record: Record | None = None
        self._state = self.work / "state.json"

    @property
    def is_finished(self) -> bool:
        return (self.path / RESULTS).is_file()

    def require_usable(self) -> None:
        """Reads the record. Refuses a folder where the outputs' names are those of other files."""
        if self.path.is_file():
            raise FileExistsError(f"`out` must be a folder. Received: {self.path}, a file")
        recorded = self.path / RESULTS if self.is_finished else self._state
        if recorded.is_file():
            self.record = read_record(recorded)
        elif taken := [name for name in OUTPUTS if is_occupied(self.path / name)]:
            raise FileExistsError(
                f"`out` must not hold other files of the outputs' names. Received: {self.path}, "
                f"with {', '.join(taken)}"
            )

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other processes out, and clears up once the run is finished."""
        self.require_usable()
        self.work.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.work / "lock").acquire(blocking=False)
        except filelock.Timeout as error:
            raise FileExistsError(f"`out` is in use by another process: {self.path}") from error
        try:
            with lock:
                self.require_usable()
                for folder in (self.path, self.work, *filter(Path.is_dir, self.work.iterdir())):
                    remove_drafts(folder)
                yield
        finally:
            if self.is_finished:
                shutil.rmtree(self.work)

    def require_shared(self) -> None:
        """For a worker, once the chief holds the folder. Reads the record anew."""
        if not self.work.is_dir():
            raise FileNotFoundError(
                f"`out` must be one folder that all the workers see. Received: {self.path}"
            )
        self.require_usable()

    def require_same(self, identity: Record) -> None:
        if self.record is None:
            return
        known = self.record["identity"]
        ours = json.loads(json.dumps(identity))
        if changed := [f"`{key}`" for key in known if ours[key] != known[key]]:
            raise FileExistsError(
                f"`out` must be new, or hold this very run. Received: {self.path}, which holds a "
                f"run with other {', '.join(changed)}. Choose another folder, or delete that one."
            )

    def note(self, **entries: Any) -> Record:
        self.record = {"format_version": FORMAT_VERSION, **(self.record or {}), **entries}
        write_json(self._state, self.record)
        return self.record


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        version, _ = record["format_version"], record["identity"]
    except (ValueError, KeyError, TypeError) as error:
        raise FileExistsError(f"{path} is damaged, or was not written by keras-kd.") from error
    if version == 1:
        # That version had no other optimizer.
        record["identity"]["optimizer"] = "adamw"
        return record | {"format_version": FORMAT_VERSION}
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this keras-kd reads up to "
            f"{FORMAT_VERSION}. Upgrade keras-kd."
        )
    return record


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1))


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        # A file's name need not be valid Unicode.
        draft.write_text(text, "utf-8", errors="replace")
