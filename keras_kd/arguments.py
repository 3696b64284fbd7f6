"""Checks on users' arguments. Each error names the argument, the rule and the value."""

import difflib
import math
import numbers
from collections.abc import Iterable


def unknown_name(argument: str, value: object, known: Iterable[object]) -> ValueError:
    """The error for a name that does not exist, with the nearest ones that do."""
    names = [str(name) for name in known]
    nearest = difflib.get_close_matches(str(value), names, n=5, cutoff=0)
    return ValueError(
        f"`{argument}` must be a known name. Received: {value!r}. "
        f"The nearest are: {', '.join(map(repr, nearest))}."
    )


def require_positive(argument: str, value: object, or_zero: bool = False) -> float:
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or (or_zero and number == 0)):
            return number
    rule = "zero or a positive number" if or_zero else "a positive number"
    raise ValueError(f"`{argument}` must be {rule}. Received: {argument}={value!r}")


def require_count(argument: str, value: object) -> int:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) > 0:
        return int(value)
    raise ValueError(f"`{argument}` must be a positive integer. Received: {argument}={value!r}")
