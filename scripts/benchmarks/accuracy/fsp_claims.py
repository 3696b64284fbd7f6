"""The three claims of the FSP paper, each against the same network trained from scratch."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy.pairs import SAME_DEPTH, SHALLOW, TRANSFER, Pair
from benchmarks.accuracy.run import Run
from benchmarks.accuracy.search import FSP_METHOD
from keras_kd.files import staged

SCRATCH, FSP = "From scratch", "FSP, then labels"
FIRST_STAGE = 1 / 3


@dataclass(frozen=True)
class Claim:
    """Each point is a whole run with its own schedule, and counts the steps of both stages."""

    title: str
    axis: str
    scratch_runs: dict[int, Run]

    def curves(self) -> dict[str, dict[int, Run]]:
        stages = {"method": (FSP_METHOD,), "first_stage": FIRST_STAGE, "views": "fresh"}
        with_fsp = {x: replace(run, **stages) for x, run in self.scratch_runs.items()}
        return {SCRATCH: self.scratch_runs, FSP: with_fsp}

    def plot(self, scores: dict[str, np.ndarray], path: Path) -> None:
        """`scores` holds each curve's accuracies, by point and then by seed."""
        from matplotlib.figure import Figure

        points = list(self.scratch_runs)
        figure = Figure(figsize=(4.5, 3.2), layout="constrained")
        axes = figure.subplots()
        for name, values in scores.items():
            axes.plot(points, values.mean(axis=1), marker="o", label=name)
            axes.fill_between(points, values.min(axis=1), values.max(axis=1), alpha=0.2)
        axes.set(title=self.title, xlabel=self.axis, ylabel="Top-1 on test images, %", xscale="log")
        axes.set_xticks(points, map(str, points))
        axes.minorticks_off()
        axes.legend()
        with staged(path) as draft:
            figure.savefig(draft, dpi=100)


def by_epochs(title: str, pair: Pair) -> Claim:
    return Claim(title, "Epochs in all", {n: Run(pair=pair, epochs=n) for n in (6, 12, 24)})


def least_to_reach(accuracy: float, points: list[int], curve: np.ndarray) -> float | None:
    """Interpolates on the plot's logarithmic axis. `None` if the curve never gets there."""
    curve = np.maximum.accumulate(curve)
    if curve[-1] < accuracy:
        return None
    return float(np.exp(np.interp(accuracy, curve, np.log(points))))


CLAIMS = {
    "convergence": by_epochs("resnet20 from resnet20", SAME_DEPTH),
    "shallow": by_epochs("resnet8 from resnet32", SHALLOW),
    "transfer": Claim(
        "resnet8 from a resnet20 of other classes",
        "Images of each class",
        {each: Run(pair=TRANSFER, epochs=12, each=each) for each in (10, 40)},
    ),
}
