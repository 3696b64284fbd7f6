"""The usual ways in which a teacher is fed wrongly."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from keras_kd.teachers.check.grading import Grade
from keras_kd.teachers.scaling import BGR, BYTES, IMAGENET, SCALINGS, SYMMETRIC, UNIT, Scaling

GLANCED_SAMPLES = 64


class Remedy(NamedTuple):
    """`scaling` is the teacher's, in the form that `scaling.parse` reads."""

    error: float
    advice: str
    scaling: str | None = None


def input_remedies(x: np.ndarray, grade: Callable[[np.ndarray], Grade]) -> Iterator[Remedy]:
    """Each scaling and channel order under which the teacher beats chance."""
    is_colour = x.shape[-1] == 3
    given = _scaling_of(x)
    for wanted in SCALINGS if is_colour else SCALINGS[:3]:
        for is_reversed in (False, True) if is_colour else (False,):
            order = slice(None, None, -1 if is_reversed else 1)
            deviation, mean = (np.atleast_1d(v)[order] for v in (given.deviation, given.mean))
            gain = deviation / wanted.deviation
            offset = (mean - wanted.mean) / wanted.deviation
            # Most candidates show no skill at all, which a few images tell.
            glance = grade((x[:GLANCED_SAMPLES, ..., order] * gain + offset).astype("float32"))
            if glance.skill <= glance.margin / 4:
                continue
            result = grade((x[..., order] * gain + offset).astype("float32"))
            if not result.is_at_chance:
                code = f"{'x[..., ::-1]' if is_reversed else 'x'} * {_code(gain)} + {_code(offset)}"
                yield Remedy(
                    result.error,
                    f"it expects pixels scaled as {wanted.name}{', in BGR order' * is_reversed}. "
                    f"Pass `kd.Teacher(model, preprocess=lambda x: {code})`.",
                    wanted.key + BGR * is_reversed,
                )


def class_order_remedies(given: np.ndarray, truth: np.ndarray) -> Iterator[Remedy]:
    """Learns what each answer stands for on half of the samples, and tries it on the rest."""
    pairs, counts = np.unique(np.hstack([given, truth])[::2], axis=0, return_counts=True)
    # Later entries win, so each answer gets its most frequent label.
    meaning = dict(pairs[np.argsort(counts, kind="stable")].astype(int).tolist())
    renamed = np.array([[meaning.get(answer, -1)] for answer in given[1::2, 0].tolist()])
    if len(renamed) and not (result := Grade.of(renamed, truth[1::2])).is_at_chance:
        moved = [
            f"its {theirs} is your {ours}"
            for theirs, ours in sorted(meaning.items())
            if theirs != ours
        ]
        yield Remedy(result.error, f"it has another class order: {', '.join(moved[:10])}.")


def _scaling_of(x: np.ndarray) -> Scaling:
    if x.min() >= 0:
        return UNIT if x.max() <= 1.5 else BYTES
    return IMAGENET if x.shape[-1] == 3 and 1.5 < np.abs(x).max() < 5 else SYMMETRIC


def _code(values: np.ndarray) -> str:
    numbers = [f"{value:.6g}" for value in values]
    return numbers[0] if len(set(numbers)) == 1 else f"keras.ops.array([{', '.join(numbers)}])"
