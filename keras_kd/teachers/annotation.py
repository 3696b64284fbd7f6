"""Lets the teachers' outputs travel with a batch's inputs, so that the step need not run them."""

from keras_kd.tensors import Nested

INPUTS, OUTPUTS = "inputs", "teacher_outputs"


def annotated(x: Nested, outputs: Nested) -> Nested:
    return {INPUTS: x, OUTPUTS: outputs}


def split_annotation(x: Nested) -> tuple[Nested, Nested]:
    """The inputs, and the teachers' outputs or `None`."""
    if isinstance(x, dict) and OUTPUTS in x:
        return x[INPUTS], x[OUTPUTS]
    return x, None
