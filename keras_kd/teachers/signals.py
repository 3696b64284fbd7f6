"""What a teacher says about a batch, whether it ran just now or was stored."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keras_kd.graph.extractor import Extractor
from keras_kd.graph.heads import Scores
from keras_kd.graph.layout import Tap
from keras_kd.losses.fsp import flow_matrix
from keras_kd.tensors import Tensor


def output_key(output: Tap) -> str:
    return f"output:{output.index}"


def map_key(tap: Tap) -> str:
    return f"map:{tap.index}"


def flow_key(first: Tap, second: Tap, pooling: str) -> str:
    return f"flow:{first.index}:{second.index}:{pooling}"


def source_keys(key: str) -> list[str]:
    """The tensors of the teacher's graph from which a signal is computed."""
    kind, *parts = key.split(":")
    return [f"map:{index}" for index in parts[:2]] if kind == "flow" else [key]


def derive(values: dict[str, Tensor], key: str) -> Tensor:
    """A signal, computed from its sources if it is not among `values` itself."""
    if key in values:
        return values[key]
    first, second = (values[source] for source in source_keys(key))
    return flow_matrix(first, second, pooling=key.rpartition(":")[2])


class MapStatistics(NamedTuple):
    """The root mean square of a tap, and whether it takes negative values."""

    scale: float
    is_signed: bool

    @classmethod
    def of(cls, values: np.ndarray) -> "MapStatistics":
        scale = float(np.sqrt(np.mean(np.square(values, dtype="float64"))))
        # A dead tap has no scale of its own, and any scale divides its zeros.
        return cls(scale if scale > 1e-20 else 1.0, bool(values.min() < -1e-3 * scale))


@dataclass(frozen=True)
class Signals:
    """One teacher's tensors for one batch, with the model whose head can be run on features."""

    values: dict[str, Tensor]
    outputs: tuple[Tap, ...]
    extractor: Extractor

    def __getitem__(self, key: str) -> Tensor:
        return derive(self.values, key)

    def scores(self) -> list[Scores]:
        return self.extractor.as_scores([self[output_key(output)] for output in self.outputs])
