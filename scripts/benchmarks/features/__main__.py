"""python -m benchmarks.features [python] [methods] [optimizers] [commands]"""

import argparse
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from benchmarks.features import Figures, Job
from benchmarks.features.by_command import each_command
from benchmarks.features.in_python import each_method, each_optimizer, whole_job
from benchmarks.speed.machine import describe_hardware

PARTS: dict[str, tuple[Callable[[Job], Figures], dict[str, Job]]] = {
    "python": (
        whole_job,
        {
            "Small": Job(),
            "1 teacher": Job(teachers=1),
            "10 teachers": Job(teachers=10),
            "2 classes": Job(classes=2),
            "10,000 classes": Job(classes=10_000),
            "224 pixels": Job(size=224),
            "2,560 samples": Job(samples=2560),
        },
    ),
    "methods": (each_method, {"Small": Job(), "100 pixels, 100 classes": Job(3, 100, 100)}),
    "optimizers": (each_optimizer, {"Small": Job(), "100 pixels": Job(size=100)}),
    "commands": (each_command, {"Small": Job(), "2,560 samples": Job(samples=2560)}),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    print(describe_hardware())
    for part in parser.parse_args().parts or PARTS:
        measure, jobs = PARTS[part]
        with ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
        ) as pool:
            columns = []
            for name, figures in zip(jobs, pool.map(measure, jobs.values()), strict=True):
                print(f"{name}: {figures}", file=sys.stderr, flush=True)
                columns.append(figures)
        lines = [["", *jobs], ["---"] * (len(jobs) + 1)]
        for row in columns[0]:
            lines.append([row, *(f"{x[row]:.3g}" if row in x else "" for x in columns)])
        print("\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)
