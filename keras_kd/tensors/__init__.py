"""Tensor helpers that know nothing of models or distillation."""

from typing import Any, TypeAlias

# Each backend has its own tensor class, and Keras offers no common type for them.
Tensor: TypeAlias = Any
# A tensor, or any nesting of lists, tuples and dicts of them.
Nested: TypeAlias = Any
