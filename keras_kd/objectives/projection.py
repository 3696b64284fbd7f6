import keras
import numpy as np


def add_projection(owner: keras.Layer, name: str, inputs: int, outputs: int) -> keras.Variable:
    """The kernel of a 1x1 convolution, as a matrix that keeps its input's size on average.

    Its seed is fixed, so it depends neither on the backend nor on the order of the teachers, and
    takes no draw away from the student.
    """
    values = np.random.default_rng(0).normal(0, inputs**-0.5, (inputs, outputs))
    kernel = owner.add_weight(name=name, shape=values.shape, initializer="zeros")
    kernel.assign(values.astype("float32"))
    return kernel
