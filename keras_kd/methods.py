"""The named recipes. Each returns a list of objectives."""

from collections.abc import Callable, Sequence

from keras_kd.arguments import require_positive, unknown_name
from keras_kd.losses import DIST, DKD, FSP, RKD, Attention, Similarity, StandardizedLogits
from keras_kd.losses.soft_targets import DEFAULT_TEMPERATURE
from keras_kd.objectives import Features, Flow, Logits, Objective
from keras_kd.objectives.coefficient import Setting
from keras_kd.objectives.features import DEFAULT_FEATURE_WEIGHT
from keras_kd.objectives.flow import DEFAULT_FLOW_WEIGHT
from keras_kd.weighting import Choice

Method = str | Objective | Sequence["Method"]


def kd(
    alpha: Setting = 1.0, temperature: Setting = DEFAULT_TEMPERATURE, weighting: Choice = "uniform"
) -> list[Objective]:
    """Soft targets. With every teacher trusted alike, the papers call this AVER.

    Args:
        alpha: The coefficient of the logit term.
        temperature: How far the logits are softened.
        weighting: How far each teacher is trusted: a name, a `Weighting` or fixed shares.
    """
    return [Logits(None, weighting, _checked("alpha", alpha), temperature)]


def ca_mkd(
    alpha: Setting = 1.0,
    beta: Setting | None = None,
    temperature: Setting = DEFAULT_TEMPERATURE,
    normalize: bool = True,
    weighting: Choice = "confidence",
) -> list[Objective]:
    """Confidence-aware distillation of the logits and the last feature maps.

    Zhang, Chen and Wang, *Confidence-Aware Multi-Teacher Knowledge Distillation*, ICASSP 2022.

    Args:
        alpha: The coefficient of the logit term.
        beta: The coefficient of the feature term. If it is left out, the default applies, and a
            model whose features are out of reach is left out of the term with a warning.
        temperature: How far the logits are softened.
        normalize: Whether each teacher's map is divided by its root mean square.
        weighting: That of both terms.

    >>> published_for_three_teachers = ca_mkd(alpha=1 / 3, beta=50 / 3, normalize=False)
    """
    logits = kd(alpha, temperature, weighting)
    return [*logits, *_last_maps(beta, DEFAULT_FEATURE_WEIGHT, weighting, normalize)]


def fsp(
    weight: Setting = DEFAULT_FLOW_WEIGHT,
    pair_weights: Sequence[float] | None = None,
    pooling: str = "average",
    normalize: bool = True,
    weighting: Choice = "uniform",
) -> list[Objective]:
    """The flow of solution procedure: what each stage does to the one before it.

    Yim, Joo, Bae and Kim, *A Gift from Knowledge Distillation*, CVPR 2017.

    Args:
        weight: The coefficient of the whole term.
        pair_weights, pooling: See `kd.losses.FSP`.
        normalize: Whether each of a teacher's taps is divided by its root mean square.
        weighting: See `kd`.
    """
    return [Flow(FSP(pair_weights, pooling), weighting, weight, normalize)]


def ebkd(alpha: Setting = 1.0, temperature: Setting = DEFAULT_TEMPERATURE) -> list[Objective]:
    """`kd` with `kd.weighting.Entropy`."""
    return kd(alpha, temperature, "entropy")


def aekd(alpha: Setting = 1.0, temperature: Setting = DEFAULT_TEMPERATURE) -> list[Objective]:
    """`kd` with `kd.weighting.Gradient`."""
    return kd(alpha, temperature, "gradient")


def standardized(weight: Setting = 9.0, weighting: Choice = "uniform") -> list[Objective]:
    """`kd.losses.StandardizedLogits`. The paper pairs it with `label_weight=0.1`."""
    return [Logits(StandardizedLogits(), weighting, weight)]


def dkd(weight: Setting = 1.0, weighting: Choice = "uniform") -> list[Objective]:
    """`kd.losses.DKD`. The paper raises `weight` from 0 over the first twelfth of a run."""
    return [Logits(DKD(), weighting, weight)]


def dist(weight: Setting = 2.0, weighting: Choice = "uniform") -> list[Objective]:
    """`kd.losses.DIST`."""
    return [Logits(DIST(), weighting, weight)]


def best(
    alpha: Setting = 4.0, beta: Setting | None = None, weighting: Choice = "uniform"
) -> list[Objective]:
    """`kd.losses.DIST` with CA-MKD's feature term: the best method on the accuracy benchmark.

    It was chosen with `kd.optimizers.Muon`, which gives much of its gain.

    Args:
        alpha, weighting: See `ca_mkd`.
        beta: See `ca_mkd`. Its default here is 15.
    """
    return [*dist(_checked("alpha", alpha), weighting), *_last_maps(beta, 15.0, weighting)]


def fitnet(
    weight: Setting = 100.0, weighting: Choice = "uniform", normalize: bool = True
) -> list[Objective]:
    """Soft targets, and a hint: the mean squared error at a middle tap, after an adapter.

    Romero and others, *FitNets: Hints for Thin Deep Nets*, ICLR 2015. `weight` is the hint's.
    """
    return [*kd(weighting=weighting), Features(None, weighting, weight, normalize, "middle")]


def attention(weight: Setting = 1000.0, weighting: Choice = "uniform") -> list[Objective]:
    """`kd.losses.Attention` at all the taps."""
    return [Features(Attention(), weighting, weight, depth="all", name="attention")]


def similarity(weight: Setting = 3000.0, weighting: Choice = "uniform") -> list[Objective]:
    """`kd.losses.Similarity` on the last maps."""
    return [Features(Similarity(), weighting, weight, name="similarity")]


def rkd(weight: Setting = 1.0, weighting: Choice = "uniform") -> list[Objective]:
    """`kd.losses.RKD` on the last maps."""
    return [Features(RKD(), weighting, weight, name="rkd")]


_RECIPES = (
    kd,
    ca_mkd,
    fsp,
    ebkd,
    aekd,
    standardized,
    dkd,
    dist,
    best,
    fitnet,
    attention,
    similarity,
    rkd,
)
BY_NAME: dict[str, Callable[..., list[Objective]]] = {f.__name__: f for f in _RECIPES} | {
    "aver": kd
}


def resolve(method: Method) -> list[Objective]:
    """The objectives of a name, an objective or a list of them, for one distiller to own."""
    if isinstance(method, (list, tuple)) and method:
        return [objective for part in method for objective in resolve(part)]
    if isinstance(method, Objective):
        # Adapters belong to one student, so a second distiller gets a fresh copy.
        objective = type(method)(**method.get_config()) if method.is_claimed else method
        objective.is_claimed = True
        return [objective]
    if not isinstance(method, str) or method not in BY_NAME:
        raise unknown_name("method", method, BY_NAME)
    return resolve(BY_NAME[method]())


def _last_maps(
    beta: Setting | None, default: float, weighting: Choice, normalize: bool = True
) -> list[Objective]:
    if beta is None:
        return [Features(None, weighting, default, normalize, optional=True)]
    return [] if beta == 0 else [Features(None, weighting, _checked("beta", beta), normalize)]


def _checked(argument: str, setting: Setting) -> Setting:
    return setting if callable(setting) else require_positive(argument, setting, or_zero=True)
