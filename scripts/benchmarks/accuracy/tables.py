"""The published tables. Their rows are scored on the test images, so nothing is chosen on them."""

from dataclasses import replace

from benchmarks.accuracy.pairs import ONE_GOOD, SECOND, TWO_BAD
from benchmarks.accuracy.run import Call, Run
from benchmarks.accuracy.search import FSP_METHOD, MUON, PUBLISHED, short
from keras_kd import methods
from keras_kd.training.teacher_runs import DEFAULT_VIEWS

Table = dict[str, Run]
DEFAULT = Run((Call(methods.ca_mkd),))


def rivals() -> Table:
    return {
        "Alone": Run(),
        "AVER": Run((Call(methods.kd),)),
        "FitNet": Run((Call(methods.fitnet),), views="fresh"),
        "EBKD": Run((Call(methods.ebkd),)),
        "AEKD": Run((Call(methods.aekd),)),
        "CA-MKD as published": Run((PUBLISHED,)),
        "The same, no feature term": Run((Call(methods.ca_mkd, alpha=1 / 3, beta=0),)),
        "The same, logit weights for features": Run(
            (Call(PUBLISHED.func, **PUBLISHED.keywords, through_head=False),)
        ),
        "FSP": Run((FSP_METHOD,), views="fresh"),
        "Default": DEFAULT,
        "CA-MKD, tuned": Run((Call(methods.ca_mkd, alpha=4, beta=60),)),
    }


def best() -> Table:
    """The other rows show how much of the gain is the optimizer's."""
    return {
        "Alone": Run(),
        "CA-MKD as published": Run((PUBLISHED,)),
        "Best, with SGD": Run((Call(methods.best, beta=60),)),
        "Alone, with Muon": Run(optimizer=MUON),
        "CA-MKD, tuned, with Muon": Run((Call(methods.ca_mkd, alpha=4, beta=15),), optimizer=MUON),
        "Best, with Muon": Run((Call(methods.best),), optimizer=MUON),
    }


def second_pair() -> Table:
    return {name: replace(run, pair=SECOND) for name, run in best().items()}


def short_run() -> Table:
    return {"Alone": short(), "Default": short(*DEFAULT.method)}


def bad_teachers() -> Table:
    weightings = ("uniform", "confidence", "posterior")
    rows = {name: Run((Call(methods.kd, weighting=name),), TWO_BAD) for name in weightings}
    return {"The good teacher only": Run((Call(methods.kd),), ONE_GOOD), **rows}


def stored_views() -> Table:
    """int8 is the coarsest precision that `"auto"` can choose."""
    stored = replace(DEFAULT, views=DEFAULT_VIEWS, precision="int8")
    return {"Alone": Run(), "A view for each epoch": DEFAULT, "Four views, int8": stored}


BY_NAME = {
    f.__name__: f for f in (rivals, best, second_pair, short_run, bad_teachers, stored_views)
}
