"""The small CIFAR-100 benchmark. Run a command again to resume it.

python -m benchmarks.accuracy rivals --cache DIR
"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks import cifar
from benchmarks.accuracy import search, tables
from benchmarks.accuracy.fsp_claims import CLAIMS, FSP, SCRATCH, least_to_reach
from benchmarks.accuracy.results import Job, Results
from benchmarks.accuracy.run import Run
from keras_kd.arguments import require_count
from keras_kd.messages import format_table

SEARCHES = {
    "tune_defaults": search.defaults,
    "tune_best": search.best,
    "tune_views": search.mixed_views,
}


def measure(
    results: Results, runs: Iterable[Run], seeds: Sequence[int], split: str, workers: int
) -> np.ndarray:
    """The accuracies by run and then by seed. It prints those of the teachers."""
    runs = list(runs)
    jobs = [Job(run, seed, split) for seed in seeds for run in runs]
    results.complete(jobs, workers)
    for teacher in dict.fromkeys(teacher for run in runs for teacher in run.pair.teachers):
        print(f"Teacher {teacher.name}: {results.teacher_top1(teacher, split):.1f}")
    return np.reshape([results.top1(job) for job in jobs], (len(seeds), -1)).T


def show(titles: Iterable[str], scores: np.ndarray) -> None:
    rows = [
        (title, f"{values.mean():.1f}", ", ".join(f"{value:.1f}" for value in values))
        for title, values in zip(titles, scores, strict=True)
    ]
    print(format_table(("", "top-1", "each seed"), rows, width=200))


def show_claim(name: str, scores: np.ndarray, cache: Path) -> None:
    claim = CLAIMS[name]
    points = list(claim.scratch_runs)
    show([f"{curve}, {point}" for curve in claim.curves() for point in points], scores)
    curves = dict(zip(claim.curves(), np.split(scores, 2), strict=True))
    goal = curves[SCRATCH][-1].mean()
    least = least_to_reach(goal, points, curves[FSP].mean(axis=1))
    outcome = "does not reach it" if least is None else f"needs at most {least:.1f}"
    print(f"{claim.axis}: from scratch, {points[-1]} give {goal:.1f}. FSP {outcome}.")
    claim.plot(curves, cache / f"fsp_{name}.png")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=[*SEARCHES, *tables.BY_NAME, *CLAIMS])
    parser.add_argument("--data", type=Path, help=cifar.DATA_HELP)
    parser.add_argument("--cache", type=Path, required=True, help="for teachers, results and plots")
    parser.add_argument("--seeds", type=int, default=3, help="for each row; a search has one")
    parser.add_argument("--workers", type=int, default=1, help="runs at once; many share a GPU")
    options = parser.parse_args(arguments)

    options.cache.mkdir(parents=True, exist_ok=True)
    results = Results(options.data, options.cache)
    testing = (range(1, require_count("--seeds", options.seeds) + 1), "test", options.workers)
    for part in options.parts:
        if part in SEARCHES:
            runs = SEARCHES[part]()
            show(map(str, runs), measure(results, runs, [1], "validation", options.workers))
        elif part in CLAIMS:
            runs = [run for curve in CLAIMS[part].curves().values() for run in curve.values()]
            show_claim(part, measure(results, runs, *testing), options.cache)
        else:
            table = tables.BY_NAME[part]()
            show(table, measure(results, table.values(), *testing))


if __name__ == "__main__":
    main()
