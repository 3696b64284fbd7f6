"""Runs each contender in a process of its own, and lets them take turns."""

import contextlib
import importlib
import multiprocessing
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.speed.machine import has_gpu, memory_megabytes

# Runs some steps, and returns the seconds that one of them takes.
Round = Callable[[], float]


@dataclass
class Timing:
    """`setup` covers building, compiling and a first round. Memory is in megabytes."""

    setup: float = 0.0
    rounds: list[float] = field(default_factory=list)
    peak_memory: float = 0.0
    added_memory: float = 0.0

    @property
    def step(self) -> float:
        return statistics.median(self.rounds)

    def __str__(self) -> str:
        step, least, most = (1000 * x for x in (self.step, min(self.rounds), max(self.rounds)))
        digits = 1 if step < 50 else 0
        return f"{step:.{digits}f} ({least:.{digits}f}-{most:.{digits}f})"


def timed(step: Callable[[], Any], count: int, wait: Callable[[], Any] = lambda: None) -> Round:
    """`wait` returns once the device has done the work that was handed to it."""

    def run() -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        wait()
        return (time.perf_counter() - start) / count

    return run


def race(contenders: dict[str, tuple[Any, ...]], rounds: int) -> dict[str, Timing]:
    """Each contender is `("module.function", *arguments)`, and the function returns a `Round`.

    The first is set up ahead of the rest, which may read what it writes. On a GPU the rest are set
    up at once, since most of that time is compiling on one core.
    """
    context = multiprocessing.get_context("spawn")
    pipes, timings = {}, {}
    first, *rest = contenders
    # Closing a pipe ends its process, also when another has failed.
    with contextlib.ExitStack() as open_pipes:
        for group in [[first], *([rest] if has_gpu() else [[name] for name in rest])]:
            for name in group:
                ours, theirs = context.Pipe()
                pipes[name] = open_pipes.enter_context(ours)
                context.Process(target=_serve, args=(theirs, *contenders[name])).start()
                theirs.close()
            for name in group:
                timings[name] = Timing(setup=pipes[name].recv())
                print(f"{name}: ready after {timings[name].setup:.0f} s", flush=True)
        for _ in range(rounds):
            for name, pipe in pipes.items():
                pipe.send("your turn")
                timing = timings[name]
                seconds, timing.peak_memory, timing.added_memory = pipe.recv()
                timing.rounds.append(seconds)
    return timings


def _serve(pipe: Connection, target: str, *arguments: Any) -> None:
    module, function = target.split(".")
    prepare = getattr(importlib.import_module(f"benchmarks.speed.{module}"), function)
    start = time.perf_counter()
    run = prepare(*arguments)
    idle = memory_megabytes("VmRSS")
    run()
    pipe.send(time.perf_counter() - start)
    with contextlib.suppress(EOFError):
        while pipe.recv():
            seconds, peak = run(), memory_megabytes("VmHWM")
            pipe.send((seconds, peak, peak - idle))
