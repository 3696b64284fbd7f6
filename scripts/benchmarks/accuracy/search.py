"""The settings that are compared, with one seed, on the validation images."""

from benchmarks import cifar
from benchmarks.accuracy.run import EPOCH_STEPS, Call, Run
from keras_kd import losses, methods, objectives
from keras_kd.objectives.flow import DEFAULT_FLOW_WEIGHT

PUBLISHED = Call(cifar.published_ca_mkd, teachers=3, epoch_steps=EPOCH_STEPS)
MUON = Call(cifar.cosine_muon, peak=0.012, decay=0.05)
FSP_METHOD = Call(methods.fsp, weight=DEFAULT_FLOW_WEIGHT)


def short(*method: Call) -> Run:
    return Run(method, epochs=12, is_short=True, views=1)


def defaults() -> list[Run]:
    runs = [short(Call(methods.ca_mkd, beta=beta)) for beta in (10, 30, 100)]
    return runs + [short(Call(methods.fsp, weight=weight)) for weight in (10, 100, 1000)]


def mixed_views() -> list[Run]:
    def cutmix(*method: Call, **settings: float) -> Run:
        return Run(method, mix="cutmix", views="fresh", **settings)

    def features(weight: float) -> Call:
        return Call(objectives.Features, weighting="uniform", weight=weight, depth="all")

    ca_mkd, dist = Call(methods.ca_mkd), Call(methods.dist)
    return [
        Run((PUBLISHED,), views="fresh"),
        Run((ca_mkd,), views="fresh"),
        cutmix(ca_mkd),
        cutmix(dist),
        Run((dist,), mix="mixup", views="fresh"),
        cutmix(dist, features(30)),
        cutmix(dist, features(100)),
        cutmix(Call(methods.standardized), features(30), label_weight=0.1),
    ]


def best() -> list[Run]:
    features, fainter = (Call(objectives.Features, weighting="uniform", weight=w) for w in (60, 15))
    # DIST is multiplied by the temperature's square, so this equals a weight of 4 at T = 4.
    loss = Call(losses.DIST, temperature=2.0)
    cooler = Call(objectives.Logits, loss=loss, weighting="uniform", weight=16)
    recipes = [
        (PUBLISHED,),
        (Call(methods.kd, alpha=8),),
        (Call(methods.ca_mkd, alpha=4, beta=60),),
        (Call(methods.dist, weight=2),),
        (Call(methods.dist, weight=8),),
        (Call(methods.dist, weight=4), features),
        (cooler, features),
        (Call(methods.dist, weight=2), Call(methods.dkd), features),
    ]
    return [
        *map(Run, recipes),
        *(Run((Call(methods.best, beta=beta),), optimizer=MUON) for beta in (15, 60, 200)),
        Run((cooler, fainter), optimizer=MUON),
        Run((Call(methods.best, beta=60),), mix="mixup", optimizer=MUON),
    ]
