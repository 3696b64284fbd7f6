"""Lets the teachers' outputs travel with a batch's inputs, so that the step need not run them."""

import numpy as np

from keras_kd.data.arrays import count_samples
from keras_kd.tensors import Nested

INPUTS, OUTPUTS, WHOLE_SIZE = "inputs", "teacher_outputs", "whole_batch_size"


def annotated(x: Nested, outputs: Nested) -> Nested:
    return {INPUTS: x, OUTPUTS: outputs}


def split_annotation(x: Nested) -> tuple[Nested, Nested]:
    """The inputs, and the teachers' outputs or `None`."""
    if isinstance(x, dict) and OUTPUTS in x:
        return x[INPUTS], x[OUTPUTS]
    return x, None


def as_part_of(x: Nested, samples: int) -> Nested:
    """Marks annotated inputs as one worker's part of a batch of so many samples."""
    return x | {WHOLE_SIZE: np.full(count_samples(x), samples)}


def whole_batch_size(x: Nested) -> int | None:
    """`None` unless the inputs are only a part of their batch."""
    return int(x[WHOLE_SIZE][0]) if isinstance(x, dict) and WHOLE_SIZE in x else None
