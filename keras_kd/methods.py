"""The named recipes. Each returns a list of objectives."""

from collections.abc import Callable, Sequence

from keras_kd.arguments import require_positive, unknown_name
from keras_kd.losses import FSP
from keras_kd.losses.soft_targets import DEFAULT_TEMPERATURE
from keras_kd.objectives import Features, Flow, Logits, Objective
from keras_kd.objectives.coefficient import Setting
from keras_kd.objectives.flow import DEFAULT_FLOW_WEIGHT

__all__ = ["ca_mkd", "fsp", "kd"]

Method = str | Objective | Sequence["Method"]


def kd(alpha: Setting = 1.0, temperature: Setting = DEFAULT_TEMPERATURE) -> list[Objective]:
    """Soft targets, with every teacher trusted alike.

    Args:
        alpha: The coefficient of the logit term.
        temperature: How far the logits are softened.
    """
    return [Logits(weighting="uniform", weight=_checked("alpha", alpha), temperature=temperature)]


def ca_mkd(
    alpha: Setting = 1.0,
    beta: Setting | None = None,
    temperature: Setting = DEFAULT_TEMPERATURE,
    normalize: bool = True,
) -> list[Objective]:
    """Confidence-aware distillation of the logits and the last feature maps.

    Zhang, Chen and Wang, *Confidence-Aware Multi-Teacher Knowledge Distillation*, ICASSP 2022.

    Args:
        alpha: The coefficient of the logit term.
        beta: The coefficient of the feature term. If it is left out, the default applies, and a
            model whose features are out of reach is left out of the term with a warning.
        temperature: How far the logits are softened.
        normalize: Whether each teacher's map is divided by its root mean square.

    >>> published_for_three_teachers = ca_mkd(alpha=1 / 3, beta=50 / 3, normalize=False)
    """
    logits = Logits(weight=_checked("alpha", alpha), temperature=temperature)
    if beta is None:
        return [logits, Features(normalize=normalize, optional=True)]
    if beta == 0:
        return [logits]
    return [logits, Features(weight=_checked("beta", beta), normalize=normalize)]


def fsp(
    weight: Setting = DEFAULT_FLOW_WEIGHT,
    pair_weights: Sequence[float] | None = None,
    pooling: str = "average",
    normalize: bool = True,
) -> list[Objective]:
    """The flow of solution procedure: what each stage does to the one before it.

    Yim, Joo, Bae and Kim, *A Gift from Knowledge Distillation*, CVPR 2017.

    Args:
        weight: The coefficient of the whole term.
        pair_weights, pooling: See `kd.losses.FSP`.
        normalize: Whether each of a teacher's taps is divided by its root mean square.
    """
    return [Flow(FSP(pair_weights, pooling), weight=weight, normalize=normalize)]


_BY_NAME: dict[str, Callable[[], list[Objective]]] = {"ca_mkd": ca_mkd, "fsp": fsp, "kd": kd}


def resolve(method: Method) -> list[Objective]:
    """The objectives of a name, an objective or a list of them, for one distiller to own."""
    if isinstance(method, (list, tuple)) and method:
        return [objective for part in method for objective in resolve(part)]
    if isinstance(method, Objective):
        # Adapters belong to one student, so a second distiller gets a fresh copy.
        objective = type(method)(**method.get_config()) if method.is_claimed else method
        objective.is_claimed = True
        return [objective]
    if not isinstance(method, str) or method not in _BY_NAME:
        raise unknown_name("method", method, _BY_NAME)
    return resolve(_BY_NAME[method]())


def _checked(argument: str, setting: Setting) -> Setting:
    return setting if callable(setting) else require_positive(argument, setting, or_zero=True)
