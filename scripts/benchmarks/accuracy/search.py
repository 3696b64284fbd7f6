"""Every setting that was tried, with one seed, on the validation images."""

from dataclasses import replace

from benchmarks import cifar
from benchmarks.accuracy.pairs import SHALLOW
from benchmarks.accuracy.run import EPOCH_STEPS, Call, Run
from keras_kd import losses, methods, objectives
from keras_kd.objectives.flow import DEFAULT_FLOW_WEIGHT

PUBLISHED = Call(cifar.published_ca_mkd, teachers=3, epoch_steps=EPOCH_STEPS)
FSP_METHOD = Call(methods.fsp, weight=DEFAULT_FLOW_WEIGHT)


def short(*method: Call) -> Run:
    return Run(method, epochs=12, is_short=True, views=1)


def defaults() -> list[Run]:
    runs = [short(Call(methods.ca_mkd, beta=beta)) for beta in (10, 30, 100)]
    for weight in (10, 100, 1000):
        fsp = (Call(methods.fsp, weight=weight),)
        runs += [short(*fsp), Run(fsp), Run(fsp, SHALLOW, epochs=9, first_stage=1 / 3)]
    return runs


def best() -> list[Run]:
    def cutmix(*method: Call, **settings: float) -> Run:
        return Run(method, mix="cutmix", **settings)

    def features(weight: float) -> Call:
        return Call(objectives.Features, weighting="uniform", weight=weight, depth="all")

    ca_mkd, dist, regions = Call(methods.ca_mkd), Call(methods.dist), Call(objectives.Regions)
    stack = cutmix(dist, regions, features(30))
    return [
        Run((PUBLISHED,)),
        cutmix(ca_mkd),
        cutmix(dist),
        Run((dist,), mix="mixup"),
        cutmix(dist, features(30)),
        cutmix(dist, features(100)),
        cutmix(dist, regions),
        cutmix(dist, Call(objectives.Regions, loss=Call(losses.DIST), weight=2)),
        cutmix(Call(methods.kd), Call(objectives.Regions, temperature=16, weight=2)),
        cutmix(Call(methods.standardized), features(30), label_weight=0.1),
        stack,
        replace(stack, mix=None),
        replace(stack, label_weight=0.1),
        replace(stack, rate=0.15),
    ]
