"""A plain description of what a model offers, which can be saved without the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tap:
    """An output or an inner tensor.

    Attributes:
        index: Identifies it in any copy of the model, whatever its layers are called.
        name: The name of its layer or output.
        shape: Its shape without the batch axis.
    """

    index: int
    name: str
    shape: tuple[int | None, ...]

    @property
    def channels(self) -> int:
        return int(self.shape[-1] or 0) if self.shape else 1


@dataclass(frozen=True)
class Layout:
    """A model's outputs, and its feature taps from first to last.

    Attributes:
        has_head: Whether the outputs can be computed from the last tap alone.
    """

    outputs: tuple[Tap, ...]
    taps: tuple[Tap, ...]
    has_head: bool

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Layout":
        def taps(key: str) -> tuple[Tap, ...]:
            return tuple(Tap(tap["index"], tap["name"], tuple(tap["shape"])) for tap in fields[key])

        return cls(taps("outputs"), taps("taps"), fields["has_head"])


def spread(taps: Sequence[Tap], count: int) -> list[Tap]:
    """`count` evenly spaced taps, with the last and, if there are two or more, the first."""
    if count == 1:
        return [taps[-1]]
    return [taps[round(i * (len(taps) - 1) / (count - 1))] for i in range(count)]
