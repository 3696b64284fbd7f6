"""How far each teacher is trusted on each sample."""

from keras_kd.arguments import unknown_name
from keras_kd.weighting.confidence import Confidence
from keras_kd.weighting.uniform import Uniform
from keras_kd.weighting.weighting import Evidence, Weighting

__all__ = ["Confidence", "Evidence", "Uniform", "Weighting", "get"]

_BY_NAME = {"confidence": Confidence, "uniform": Uniform}


def get(weighting: str | Weighting) -> Weighting:
    """Looks a weighting up by name, or returns the one that it is given."""
    if isinstance(weighting, Weighting):
        return weighting
    if not isinstance(weighting, str) or weighting not in _BY_NAME:
        raise unknown_name("weighting", weighting, _BY_NAME)
    return _BY_NAME[weighting]()
