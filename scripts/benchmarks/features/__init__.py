"""Times every feature, on a small job and on jobs that are larger in one way each."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

BATCH_SIZE = 32
Figures = dict[str, float]


@dataclass(frozen=True)
class Job:
    """From untrained resnet8 teachers to a half-width resnet8, on generated images."""

    teachers: int = 3
    classes: int = 10
    size: int = 32
    samples: int = 256


@contextlib.contextmanager
def timing(figures: Figures, name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    figures[name] = time.perf_counter() - start
