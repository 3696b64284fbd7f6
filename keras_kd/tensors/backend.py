"""What differs between the backends outside a training step."""

import contextlib
import random
from collections.abc import Callable, Iterator, Sequence

import keras
import numpy as np

from keras_kd.tensors import Nested, Tensor


def on_tensorflow() -> bool:
    return keras.backend.backend() == "tensorflow"


def to_numpy(tensors: Nested) -> Nested:
    """Converts a structure of tensors, data frames or arrays, and keeps its `None`s."""
    return keras.tree.map_structure(lambda x: None if x is None else np.asarray(x), tensors)


def to_tensors(arrays: Nested) -> Nested:
    """Converts a structure of arrays, with float64 taken as the float32 that models compute in."""

    def convert(x: Tensor) -> Tensor:
        x = x if keras.ops.is_tensor(x) else keras.ops.convert_to_tensor(np.asarray(x))
        is_double = keras.backend.standardize_dtype(x.dtype) == "float64"
        return keras.ops.cast(x, "float32") if is_double else x

    return keras.tree.map_structure(lambda x: None if x is None else convert(x), arrays)


def to_float32(tensor: Tensor) -> Tensor:
    # Even a cast that changes nothing would drop the logits that Keras attaches to probabilities.
    if keras.backend.standardize_dtype(tensor.dtype) == "float32":
        return tensor
    return keras.ops.cast(tensor, "float32")


def compile_inference(
    function: Callable[[Nested], Nested], variables: Sequence[keras.Variable]
) -> Callable[[Nested], Nested]:
    """Compiles a function that reads `variables`. The result takes and returns NumPy arrays."""
    if on_tensorflow():
        return _traced_for_any_batch(function)

    import jax

    @jax.jit
    def stateless(values: list[Tensor], inputs: Nested) -> Nested:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return function(inputs)

    return lambda inputs: to_numpy(stateless([variable.value for variable in variables], inputs))


def any_batch_specs(tensors: Nested) -> Nested:
    """TensorFlow's description of a batch, with its size left open."""
    import tensorflow as tf

    return tf.nest.map_structure(
        lambda x: None if x is None else tf.TensorSpec((None, *x.shape[1:]), x.dtype), tensors
    )


def _traced_for_any_batch(function: Callable[[Nested], Nested]) -> Callable[[Nested], Nested]:
    import tensorflow as tf

    traced = tf.function(function, autograph=False)
    by_specs = {}

    def run(inputs: Nested) -> Nested:
        tensors = to_tensors(inputs)
        specs = any_batch_specs(tensors)
        if (key := repr(specs)) not in by_specs:
            by_specs[key] = traced.get_concrete_function(specs)
        return to_numpy(by_specs[key](tensors))

    return run


@contextlib.contextmanager
def preserved_random_state() -> Iterator[None]:
    """Keras seeds each new layer from Python's generator, which would shift a seeded run."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)
