"""Writes files and folders so that a crash never leaves half of one under its final name."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

type Location = str | os.PathLike[str]

STAGING_PREFIX = ".partial-"


def is_occupied(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def free_bytes(path: Path) -> int:
    """On the disk where `path` is, or would be."""
    existing = next(x for x in (path.absolute(), *path.absolute().parents) if x.exists())
    return shutil.disk_usage(existing).free


def require_room(path: Path, size: int) -> None:
    """For writers that crash on a full disk, as HDF5 does, or that would find out late."""
    if size > (free := free_bytes(path)):
        raise OSError(errno.ENOSPC, f"{path} needs {size:,} bytes, and {free:,} are free")


def remove_drafts(folder: Path) -> None:
    """Removes what a killed process left of `staged`."""
    for draft in folder.glob(f"{STAGING_PREFIX}*"):
        shutil.rmtree(draft)


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if path.is_dir():
            # A rename cannot replace a folder that has files in it.
            path.rename(Path(folder, f"{path.name}.replaced"))
        draft.replace(path)
