import json
from pathlib import Path
from typing import Any

import keras

from keras_kd.files import require_room, staged
from keras_kd.graph.layers import saved_size
from keras_kd.workflow.run_folder import write_json

History = list[dict[str, float]]


class Checkpoints(keras.callbacks.Callback):
    """Keeps the last epoch's whole state and the best epoch's student.

    An epoch counts once `history.json` lists it, so a kill at any moment leaves a matching set.
    """

    def __init__(self, folder: Path, student: keras.Model) -> None:
        super().__init__()
        self.folder = folder
        self.student = student
        self._listing = folder / "history.json"
        self.history: History = []
        if self._listing.exists():
            self.history = json.loads(self._listing.read_bytes())

    def restore_last(self, model: keras.Model) -> None:
        if self.history:
            _load(model, self._path("last", len(self.history)))

    def restore_best(self) -> None:
        _load(self.student, self._path("best", best_epoch(self.history)))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        history = [*self.history, {name: float(value) for name, value in logs.items()}]
        kept = [self._path("last", len(history)), self._path("best", best_epoch(history))]
        _save(self.model, kept[0])
        if best_epoch(history) == len(history):
            _save(self.student, kept[1])
        write_json(self._listing, history)
        self.history = history
        for outdated in set(self.folder.glob("*.weights.h5")) - set(kept):
            outdated.unlink()

    def _path(self, kind: str, epoch: int) -> Path:
        return self.folder / f"{kind}_{epoch}.weights.h5"


def best_epoch(history: History) -> int:
    """Counted from 1. Of equal ones, the last has trained longest."""
    return max((logs["val_accuracy"], epoch) for epoch, logs in enumerate(history, start=1))[1]


def _save(model: keras.Model, path: Path) -> None:
    optimizer = model.optimizer.variables if model.compiled else []
    require_room(path, saved_size([*model.variables, *optimizer]))
    with staged(path) as draft:
        model.save_weights(draft)


def _load(model: keras.Model, path: Path) -> None:
    try:
        model.load_weights(path)
    except OSError as error:
        raise OSError(
            f"{path} is damaged. Delete {path.parent} to train this model from its start: {error}"
        ) from error
