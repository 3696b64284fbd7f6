"""Tensor helpers that know nothing of models or distillation."""

from typing import Any

# Each backend has its own tensor class, and Keras offers no common type for them.
type Tensor = Any
# A tensor, or any nesting of lists, tuples and dicts of them.
type Nested = Any
