"""The report's plots, as SVG. Users' names stay out of them: the page has the legends."""

import io
from collections.abc import Sequence
from typing import Any

from keras_kd.workflow.run_folder import Record

STUDENT_COLOURS = {"student": "#1d62c4", "baseline": "#8a919c"}
COLOURS = ("#1d62c4", "#e08a1e", "#2a9d6f", "#b5479b", "#6b5ecb", "#c9483b", "#3aa6c2", "#7d6b3c")
Curve = tuple[str, Sequence[float]]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def loss_terms(results: Record) -> list[str]:
    logs = results["history"]["student"][0]
    return sorted(name for name in logs if name.endswith("_loss") and name != "val_loss")


def accuracy(results: Record) -> bytes:
    curves = [
        (STUDENT_COLOURS[name], [logs["val_accuracy"] for logs in history])
        for name, history in results["history"].items()
    ]
    return _plot(curves[::-1], is_share=True, marked=list(results["best_epoch"].values())[::-1])


def losses(results: Record) -> bytes:
    return _plot(_logged(results, loss_terms(results)), is_share=False)


def weights(results: Record) -> bytes:
    return _plot(_logged(results, [f"{name}_weight" for name in results["teachers"]]), True)


def _logged(results: Record, keys: Sequence[str]) -> list[Curve]:
    history = results["history"]["student"]
    return [(colour(i), [logs.get(key, 0) for logs in history]) for i, key in enumerate(keys)]


def _plot(curves: Sequence[Curve], is_share: bool, marked: Sequence[int] = ()) -> bytes:
    """`marked` holds an epoch for each curve."""
    from matplotlib import ticker
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.6, 2.9), layout="constrained")
    axes: Any = figure.subplots()
    for shade, values in curves:
        axes.plot(range(1, len(values) + 1), values, color=shade, marker="." * (len(values) < 20))
    for (shade, values), epoch in zip(curves, marked, strict=False):
        axes.plot(epoch, values[epoch - 1], "o", color=shade)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    if is_share:
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    if not marked:
        axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
    axes.set_xlabel("Epoch")
    axes.grid(axis="y", color="#e6e8ec")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg")
    return buffer.getvalue()
