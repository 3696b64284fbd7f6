import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import keras

from keras_kd.files import require_room, staged
from keras_kd.graph.layers import saved_size
from keras_kd.workflow.run_folder import write_json

History = list[dict[str, float]]


class Checkpoints(keras.callbacks.Callback):
    """Keeps the last epoch's whole state and the best epoch's student, and the pair before them.

    An epoch counts once `history.json` lists it, so a kill at any moment leaves a matching set.
    """

    def __init__(self, folder: Path, student: keras.Model) -> None:
        super().__init__()
        self.folder = folder
        self.student = student
        self._listing = folder / "history.json"
        self.history: History = []
        if self._listing.exists():
            with _naming_damage(self._listing):
                self.history = json.loads(self._listing.read_bytes())
        earlier = self.history[:-1]
        if not self._are_whole(self.history) and self._are_whole(earlier):
            self.history = earlier

    def restore_last(self, model: keras.Model) -> None:
        if self.history:
            last, _ = self._files(self.history)
            with _naming_damage(last):
                model.load_weights(last)

    def restore_best(self) -> None:
        _, best = self._files(self.history)
        with _naming_damage(best):
            self.student.load_weights(best)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        history = [*self.history, {name: float(value) for name, value in logs.items()}]
        last, best = self._files(history)
        _save(self.model, last)
        if best_epoch(history) == len(history):
            _save(self.student, best)
        write_json(self._listing, history)
        kept = {last, best, *self._files(self.history)}
        self.history = history
        for outdated in set(self.folder.glob("*.weights.h5")) - kept:
            outdated.unlink()

    def _files(self, history: History) -> list[Path]:
        epochs = {"last": len(history), "best": best_epoch(history)} if history else {}
        return [self.folder / f"{kind}_{epoch}.weights.h5" for kind, epoch in epochs.items()]

    def _are_whole(self, history: History) -> bool:
        try:
            for path in self._files(history):
                # HDF5 notes its own length, so a truncated file does not open.
                h5py.File(path, locking=False).close()
        except OSError:
            return False
        return True


def best_epoch(history: History) -> int:
    """Counted from 1. Of equal ones, the last has trained longest."""
    return max((logs["val_accuracy"], epoch) for epoch, logs in enumerate(history, start=1))[1]


def _save(model: keras.Model, path: Path) -> None:
    optimizer = model.optimizer.variables if model.compiled else []
    require_room(path, saved_size([*model.variables, *optimizer]))
    with staged(path) as draft:
        model.save_weights(draft)


@contextlib.contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, json.JSONDecodeError) as error:
        raise OSError(
            f"{path} is damaged. Delete {path.parent} to train this model from its start: {error}"
        ) from error
