"""Builds a teacher's form in a named precision, or finds the fastest that is accurate enough."""

import time

import numpy as np

from keras_kd.data.arrays import count_samples, take_samples
from keras_kd.teachers.forms import Arrays, Form
from keras_kd.teachers.frozen_teacher import FrozenTeacher
from keras_kd.teachers.int8_form import Int8Form
from keras_kd.tensors import Nested

# Checkpoints hold positions in this tuple, so it may only grow at its end.
PRECISIONS = ("float32", "bfloat16", "float16", "int8")
# Root mean square errors, as shares of float32's own root mean square.
TOLERANCES = {"output": 0.08, "map": 0.12}
# A smaller gain could be the noise of the timing.
REQUIRED_SPEEDUP = 1.15
TIMED_SAMPLES = 32
TIMED_RUNS = 3


def build_form(teacher: FrozenTeacher, precision: str | None, sample: Nested) -> Form:
    if precision is None:
        return Form(teacher, None)
    try:
        form = _build(teacher, precision, sample)
        if not all(np.isfinite(x).all() for x in form.infer(_first(sample, 2)).values()):
            raise ValueError("its outputs are not finite")
    except Exception as error:
        # Converters and custom layers fail in their own ways, none of which can be foreseen.
        raise ValueError(
            f"`teacher_precision` must be one that {teacher.name} can run in. "
            f"Received: teacher_precision={precision!r}, which fails: {error}"
        ) from error
    return form


def choose_form(teacher: FrozenTeacher, sample: Nested) -> tuple[Form, str]:
    """The fastest form that agrees with float32, and a line that tells how each one did."""
    trial = _first(take_samples(sample, slice(count_samples(sample) > 1, None, 2)), TIMED_SAMPLES)
    try:
        best = reference = build_form(teacher, "float32", sample)
    except ValueError:
        return Form(teacher, None), f"{teacher.name} keeps its own precision: it cannot be copied."
    expected = reference.infer(trial)
    baseline = _seconds(reference, trial)
    to_beat = baseline / REQUIRED_SPEEDUP
    notes = []
    for precision in PRECISIONS[1:]:
        try:
            form = build_form(teacher, precision, sample)
        except ValueError as error:
            notes.append(f"{precision} skipped ({str(error.__cause__).splitlines()[0][:80]})")
            continue
        if form.runs_in_step and _is_hopeless(form, reference, _first(trial, 2)):
            notes.append(f"{precision} far slower")
        elif not agrees(expected, form.infer(trial)):
            notes.append(f"{precision} disagrees")
        else:
            seconds = _seconds(form, trial)
            notes.append(f"{precision} {baseline / seconds:.1f}x")
            if seconds < to_beat:
                best, to_beat = form, seconds
    return best, f"{teacher.name} runs in {best.precision}. Against float32: {', '.join(notes)}."


def agrees(expected: Arrays, actual: Arrays) -> bool:
    for key, values in expected.items():
        kind = key.partition(":")[0]
        values = values.astype("float64")
        # An offset that all outputs share says nothing, and must not hide an error.
        size = np.std(values) if kind == "output" else np.sqrt(np.mean(values**2))
        if not np.sqrt(np.mean((actual[key] - values) ** 2)) <= TOLERANCES[kind] * size:
            return False
    return True


def _build(teacher: FrozenTeacher, precision: str, sample: Nested) -> Form:
    if precision == "int8":
        # The other half stays unseen, for the test of agreement.
        return Int8Form(teacher, take_samples(sample, slice(0, None, 2)))
    return Form(teacher, precision)


def _first(sample: Nested, count: int) -> Nested:
    return take_samples(sample, slice(count))


def _is_hopeless(form: Form, reference: Form, few: Nested) -> bool:
    """A CPU without the instructions emulates them, so slowly that a full trial takes minutes."""
    return _seconds(form, few, runs=1) > 4 * _seconds(reference, few, runs=1) + 0.01


def _seconds(form: Form, x: Nested, runs: int = TIMED_RUNS) -> float:
    form.infer(x)
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        form.infer(x)
        times.append(time.perf_counter() - start)
    return min(times)
