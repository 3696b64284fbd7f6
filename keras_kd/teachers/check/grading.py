"""Grades a teacher's answers. Errors are used throughout, so that lower is better in every task."""

from dataclasses import dataclass

import numpy as np

from keras_kd.graph.heads import Scores
from keras_kd.tasks.binary import Binary
from keras_kd.tasks.multi_class import MultiClass
from keras_kd.tasks.regression import Regression
from keras_kd.tasks.task import Task
from keras_kd.tensors.backend import to_numpy

SHUFFLES = 8


def beliefs(task: Task, scores: Scores) -> np.ndarray:
    """Probabilities, or predictions in a regression: what an ensemble averages."""
    if isinstance(task, Regression):
        return to_numpy(scores.prediction)
    logits = to_numpy(scores.logits)
    if isinstance(task, Binary):
        return 0.5 + 0.5 * np.tanh(logits / 2)
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def answers(task: Task, values: np.ndarray) -> np.ndarray:
    """Decisions from beliefs or labels, with one row for each position."""
    if isinstance(task, MultiClass):
        classes = values.argmax(axis=-1) if values.ndim > task.rank else values
        return classes.reshape(-1, 1)
    rows = values.reshape(-1, values.shape[-1])
    return rows > 0.5 if isinstance(task, Binary) else rows


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """The share of decisions that differ, or the mean squared difference of predictions."""
    return float(np.mean((first - second) ** 2 if first.dtype.kind == "f" else first != second))


@dataclass(frozen=True)
class Grade:
    """The error of some answers, and the error of the same answers in a random order."""

    error: float
    chance_error: float
    margin: float

    @classmethod
    def of(cls, given: np.ndarray, truth: np.ndarray) -> "Grade":
        random = np.random.default_rng(0)
        chance = float(
            np.mean([distance(random.permutation(given), truth) for _ in range(SHUFFLES)])
        )
        margin = 0.1 * chance
        if given.dtype.kind != "f":
            # Among many classes, three times the accuracy of chance is already far from it.
            noise = np.sqrt(chance * (1 - chance) / given.size)
            margin = max(3 * noise, min(margin, 2 * (1 - chance)))
        # Where all the labels are the same, no answer can beat a shuffle of the answers.
        return cls(distance(given, truth), chance, margin if np.any(truth != truth[0]) else -np.inf)

    @property
    def skill(self) -> float:
        return self.chance_error - self.error

    @property
    def is_at_chance(self) -> bool:
        return not self.skill > self.margin
