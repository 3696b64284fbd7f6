from collections.abc import Mapping, Sequence
from typing import Any


def per_output(value: Any, names: Sequence[str], argument: str, shared: bool = True) -> list[Any]:
    """One entry for each output, from a dict by name, a list in order, or one value for all."""
    if isinstance(value, Mapping):
        if set(value) <= set(names):
            return [value.get(name) for name in names]
        if len(value) == len(names) == 1:
            return list(value.values())
        received = f"keys {list(value)}"
    elif isinstance(value, (list, tuple)):
        if len(value) == len(names):
            return list(value)
        received = f"{len(value)} entries"
    elif shared or value is None or len(names) == 1:
        return [value] * len(names)
    else:
        received = "a single entry"
    raise ValueError(
        f"`{argument}` must have an entry for each of the student's outputs, {list(names)}. "
        f"Received: {received}"
    )
