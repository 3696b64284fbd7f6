"""How far each teacher is trusted on each sample."""

from collections.abc import Sequence

from keras_kd.arguments import unknown_name
from keras_kd.weighting.confidence import Confidence
from keras_kd.weighting.entropy import Entropy
from keras_kd.weighting.gradient import Gradient
from keras_kd.weighting.posterior import Posterior
from keras_kd.weighting.uniform import Uniform
from keras_kd.weighting.weighting import Evidence, Weighting

__all__ = ["Confidence", "Entropy", "Evidence", "Gradient", "Posterior", "Uniform", "Weighting"]

Choice = str | Sequence[float] | Weighting
BY_NAME: dict[str, type[Weighting]] = {
    "confidence": Confidence,
    "entropy": Entropy,
    "gradient": Gradient,
    "posterior": Posterior,
    "uniform": Uniform,
}


def get(weighting: Choice) -> Weighting:
    """Takes a name, a list of fixed shares, or a weighting."""
    if isinstance(weighting, Weighting):
        return weighting
    if isinstance(weighting, (list, tuple)):
        return Uniform(weighting)
    if not isinstance(weighting, str) or weighting not in BY_NAME:
        raise unknown_name("weighting", weighting, BY_NAME)
    return BY_NAME[weighting]()
