"""python -m benchmarks.speed [main] [peers] [fsp] [scaling]"""

import argparse
import math
import tempfile
from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.speed import BATCH_SIZE, FAST_PRECISION
from benchmarks.speed.machine import describe_hardware, has_bfloat16, has_gpu
from benchmarks.speed.timing import Timing, race

EPOCHS, VIEWS = 40, 4
APPLICATIONS = ("ResNet50", "MobileNetV2")
FSP_SHAPES = [(32, 32), (32, 64), (16, 128), (8, 256)]
PLAIN, TUNED = "PyTorch, plain", "PyTorch, tuned"
TORCH_TEACHERS, TORCH_STORE = f"{TUNED}, teachers only", f"{TUNED}, from the store"
PRECOMPUTE = f"precompute, {FAST_PRECISION}"


def show(header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    Console(width=140).print(table)


def show_steps(timings: dict[str, Timing], *baselines: str) -> None:
    header = [
        "",
        "ms a step (range)",
        *(f"against {name}" for name in baselines),
        "peak MB",
        "set-up s",
    ]
    rows = [
        [
            name,
            str(timing),
            *(f"{timings[baseline].step / timing.step:.2f}x" for baseline in baselines),
            f"{timing.peak_memory:,.0f}",
            f"{timing.setup:.0f}",
        ]
        for name, timing in timings.items()
    ]
    show(header, rows)


def main_job(folder: Path, rounds: int) -> None:
    """Three resnet32x4 teachers to a vgg8 student, with CA-MKD."""
    store = folder / "store"
    # Tuned PyTorch trains its student under autocast on the same CPUs.
    policies = ["float32", *["mixed_bfloat16"] * has_bfloat16()]
    contenders = {
        PRECOMPUTE: ("keras_runs.precompute", store),
        PLAIN: ("torch_runs.live", False),
        TUNED: ("torch_runs.live", True),
        "live, float32 teachers": ("keras_runs.live", "float32", "float32"),
        TORCH_TEACHERS: ("torch_runs.teachers_only",),
        TORCH_STORE: ("torch_runs.from_store", store),
    }
    runs = {
        PLAIN: {PLAIN: EPOCHS},
        TUNED: {TUNED: EPOCHS},
        "PyTorch, tuned, with a store": {TORCH_TEACHERS: VIEWS, TORCH_STORE: EPOCHS},
    }
    for policy in policies:
        live = f"live, {FAST_PRECISION}, {policy} student"
        contenders[live] = ("keras_runs.live", FAST_PRECISION, policy)
        runs[live] = {live: EPOCHS}
        contenders[f"alone, {policy} student"] = ("keras_runs.alone", policy)
        # The fastest step is the one that a slow read would show in.
        for is_cold in (False, True) if policy == policies[-1] else (False,):
            name = f"{'cold ' * is_cold}store, {policy} student"
            contenders[name] = ("keras_runs.from_store", store, policy, is_cold)
            runs[name] = {PRECOMPUTE: VIEWS, name: EPOCHS}

    if has_gpu():
        # There, and only there, the rest run under XLA.
        name = f"live, {FAST_PRECISION}, {policies[-1]} student, no XLA"
        contenders[name] = ("keras_runs.live_without_xla", FAST_PRECISION, policies[-1])

    timings = race(contenders, rounds)
    show_steps(timings, PLAIN, TUNED)
    for policy in policies:
        stored, alone = (timings[f"{kind}, {policy} student"].step for kind in ("store", "alone"))
        print(f"A {policy} step from the store costs {stored / alone:.2f}x the student's own.")
    show_whole_runs(runs, timings)


def show_whole_runs(runs: dict[str, dict[str, int]], timings: dict[str, Timing]) -> None:
    """Each run is composed of passes over the data, and pays the set-up of each kind once."""
    for images in (50_000, 10_000):
        steps = math.ceil(images / BATCH_SIZE)
        seconds = {
            name: sum(
                timings[p].setup + passes * steps * timings[p].step for p, passes in parts.items()
            )
            for name, parts in runs.items()
        }
        header = [
            f"{EPOCHS} epochs of {images:,}, composed",
            "minutes",
            "against plain",
            "against tuned",
        ]
        ratios = {n: [f"{seconds[b] / s:.2f}x" for b in (PLAIN, TUNED)] for n, s in seconds.items()}
        show(header, [[name, f"{seconds[name] / 60:.1f}", *ratios[name]] for name in runs])


def peers(folder: Path, rounds: int) -> None:
    for application in APPLICATIONS:
        contenders = {
            "keras.distillation": ("keras_runs.one_teacher", application, None),
            f"{application}, float32": ("keras_runs.one_teacher", application, "float32"),
            f"{application}, auto": ("keras_runs.one_teacher", application, "auto"),
        }
        show_steps(race(contenders, rounds), "keras.distillation")


def fsp(folder: Path, rounds: int) -> None:
    contenders = {
        "outer products": ("torch_runs.fsp_by_outer_products", FSP_SHAPES),
        "kd.losses.FSP": ("keras_runs.fsp", FSP_SHAPES),
    }
    timings = race(contenders, rounds)
    show_steps(timings, "outer products")
    print({name: f"{timing.added_memory:,.0f} MB added" for name, timing in timings.items()})


def scaling(folder: Path, rounds: int) -> None:
    contenders = {
        f"live, {k} teachers": ("keras_runs.live", "float32", "float32", k) for k in (1, 2, 4)
    }
    for batches in (12, 48):
        name = f"precompute, {batches * BATCH_SIZE} samples"
        contenders[name] = ("keras_runs.precompute", folder / f"store_{batches}", batches)
    show_steps(race(contenders, rounds))


if __name__ == "__main__":
    parts = {"main": main_job, "peers": peers, "fsp": fsp, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {list(parts)}")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(describe_hardware())
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch:
        for part in arguments.parts:
            parts[part](Path(scratch), arguments.rounds)
