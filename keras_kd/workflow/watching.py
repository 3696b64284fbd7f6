"""Callbacks that watch a run: its progress, and whether its loss stays a number."""

import datetime
import math
import time
from typing import Any

import keras

from keras_kd.devices import Devices
from keras_kd.messages import Reporter

QUIET_SECONDS = 5


def format_duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


class Progress(keras.callbacks.Callback):
    """Adds each epoch's seconds to the logs, and prints a line on it unless epochs are quick."""

    async_safe = True

    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self.reporter = reporter
        self._last_line = self._seconds = 0.0
        self._bar: keras.utils.Progbar | None = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._start = time.perf_counter()
        is_quick = 0 < self._seconds < QUIET_SECONDS
        is_shown = self.reporter.verbose == 1 and not is_quick
        self._bar = self.reporter.bar(self.params["steps"], "step") if is_shown else None

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._bar is not None:
            self._bar.update(batch + 1)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        now, left = time.perf_counter(), self.params["epochs"] - epoch - 1
        # The first epoch includes compiling, and so says little of the rest.
        is_telling = left and self._seconds
        logs["seconds"] = self._seconds = now - self._start
        if now - self._last_line >= QUIET_SECONDS or not left:
            self._last_line = now
            rest = f", {format_duration(left * self._seconds)} left" if is_telling else ""
            self.reporter.say(
                f"Epoch {epoch + 1}/{self.params['epochs']}: loss {logs['loss']:.3f}, "
                f"validation accuracy {logs['val_accuracy']:.1%}{rest}"
            )


class FiniteLoss(keras.callbacks.Callback):
    """Names the terms of the first step whose loss is not finite: a step later, all of them are."""

    def __init__(self, trained: keras.Model, devices: Devices) -> None:
        super().__init__()
        # On JAX, reading `self.model` copies the whole state out of the running step.
        self.trained = trained
        # Workers must all stop at the same step.
        self.async_safe = devices.workers == 1
        self._failures: list[tuple[int, list[str]]] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if terms := _not_finite(logs):
            self._failures.append((batch, terms))
            self.trained.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        step, terms = min(self._failures, default=(self.params["steps"] - 1, _not_finite(logs)))
        if terms:
            raise FloatingPointError(
                f"Stopped in epoch {epoch + 1}, at step {step + 1}: {', '.join(terms)} became NaN "
                "or infinite. Try a lower `learning_rate`, and check the teachers' `preprocess`."
            )


def _not_finite(logs: dict[str, float]) -> list[str]:
    names = [name for name, x in logs.items() if name.endswith("loss") and not math.isfinite(x)]
    return [name for name in names if name != "loss"] or names
