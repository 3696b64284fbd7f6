"""CA-MKD in PyTorch: plain, as a researcher writes it, and tuned."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch._inductor.config
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.speed import BATCH_SIZE, REPEATS, TEACHERS, make_images, torch_models
from benchmarks.speed.machine import has_bfloat16, has_gpu
from benchmarks.speed.timing import Round, timed

TEMPERATURE, BETA = 4.0, 30.0
DEVICE = "cuda" if has_gpu() else "cpu"
Outputs = list[tuple[Tensor, Tensor]]


class Distillation:
    """Tuned means channels-last, frozen and compiled teachers, and autocast where it gains.

    On a GPU it also compiles the student with the losses, and replays everything as CUDA graphs.
    """

    def __init__(self, is_tuned: bool) -> None:
        self.format = torch.channels_last if is_tuned else torch.contiguous_format
        self.autocast = torch.autocast(DEVICE, torch.bfloat16, enabled=is_tuned and has_bfloat16())
        self.teachers = [
            torch_models.resnet32x4().eval().requires_grad_(False) for _ in range(TEACHERS)
        ]
        self.student = torch_models.vgg8()
        self.adapters = [
            nn.Sequential(torch_models.conv_norm(512, teacher.channels, 1, bias=True), nn.ReLU())
            for teacher in self.teachers
        ]
        trained = nn.ModuleList([self.student, *self.adapters])
        for module in (trained, *self.teachers):
            module.to(DEVICE, memory_format=self.format)
        self.optimizer = torch.optim.SGD(
            trained.parameters(), 0.05, 0.9, weight_decay=5e-4, nesterov=True, fused=is_tuned
        )
        torch._inductor.config.freezing = is_tuned
        torch.backends.cudnn.benchmark = True
        if is_tuned:
            mode = "reduce-overhead" if has_gpu() else None
            self.all_teachers = torch.compile(self.all_teachers, mode=mode)
            self.loss = torch.compile(self.loss, mode=mode, disable=not has_gpu())

    def to_images(self, pixels: np.ndarray) -> Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        images = to_device(pixels).permute(0, 3, 1, 2).float() / 64 - 2
        return images.contiguous(memory_format=self.format)

    def run_teachers(self, images: Tensor) -> Outputs:
        with torch.no_grad(), self.autocast:
            return self.all_teachers(images)

    def all_teachers(self, images: Tensor) -> Outputs:
        return [teacher(images) for teacher in self.teachers]

    def step(self, images: Tensor, labels: Tensor, outputs: Outputs) -> None:
        self.optimizer.zero_grad()
        self.loss(images, labels, outputs).backward()
        self.optimizer.step()

    def loss(self, images: Tensor, labels: Tensor, outputs: Outputs) -> Tensor:
        with self.autocast:
            features, logits = self.student(images)
            grown = functional.interpolate(features, outputs[0][0].shape[2:], mode="bilinear")
            adapted = [adapter(grown) for adapter in self.adapters]
            verdicts = [t.head(maps) for t, maps in zip(self.teachers, adapted, strict=True)]
        teacher_maps, teacher_logits = zip(*outputs, strict=True)
        divergences = torch.stack([divergence(z.float(), logits.float()) for z in teacher_logits])
        pairs = zip(adapted, teacher_maps, strict=True)
        errors = torch.stack([(a.float() - t.float()).square().mean((1, 2, 3)) for a, t in pairs])
        return (
            functional.cross_entropy(logits.float(), labels)
            + (confidence(teacher_logits, labels) * divergences).sum(0).mean()
            + BETA * (confidence(verdicts, labels) * errors).sum(0).mean()
        )


def to_device(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).to(DEVICE, non_blocking=True)


def timed_steps(step: Callable[[], object], count: int) -> Round:
    return timed(step, count * REPEATS, getattr(torch, DEVICE).synchronize)


def divergence(teacher: Tensor, student: Tensor) -> Tensor:
    target, guess = (teacher / TEMPERATURE).softmax(1), (student / TEMPERATURE).log_softmax(1)
    return TEMPERATURE**2 * functional.kl_div(guess, target, reduction="none").sum(1)


def confidence(logits: list[Tensor], labels: Tensor) -> Tensor:
    losses = [functional.cross_entropy(z.float(), labels, reduction="none") for z in logits]
    return (1 - torch.stack(losses).softmax(0)) / (len(losses) - 1)


def live(is_tuned: bool) -> Round:
    run, (pixels, labels) = Distillation(is_tuned), make_images(BATCH_SIZE)

    def step() -> None:
        images = run.to_images(pixels)
        run.step(images, to_device(labels), run.run_teachers(images))

    return timed_steps(step, 3)


def teachers_only() -> Round:
    """The least that writing a store could cost in PyTorch."""
    run, (pixels, _) = Distillation(is_tuned=True), make_images(BATCH_SIZE)
    return timed_steps(lambda: run.run_teachers(run.to_images(pixels)), 3)


def from_store(folder: Path) -> Round:
    """Reads the shards that keras_kd wrote, with NumPy alone."""
    run, random = Distillation(is_tuned=True), np.random.default_rng(0)
    records = np.load(folder / "view_000" / "shard_00000.npy", mmap_mode="r")
    names = records.dtype.names
    maps = [name.removesuffix("codes") for name in names if name.endswith("codes")]
    logits = [name for name in names if "output" in name]

    def step() -> None:
        batch = records[random.integers(len(records), size=BATCH_SIZE)]
        field = {name: to_device(batch[name]) for name in names if name != "x"}
        outputs = []
        for prefix, name in zip(maps, logits, strict=True):
            scale, low = (field[prefix + key].view(-1, 1, 1, 1) for key in ("step", "low"))
            outputs.append((field[prefix + "codes"].permute(0, 3, 1, 2) * scale + low, field[name]))
        run.step(run.to_images(batch["x"]), field["y"], outputs)

    return timed_steps(step, 10)


def fsp_by_outer_products(shapes: list[tuple[int, int]]) -> Round:
    """The form that builds the outer product at every position, and then averages."""

    def flows(maps: list[Tensor]) -> list[Tensor]:
        pooled = [
            functional.adaptive_avg_pool2d(a, b.shape[2:])
            for a, b in zip(maps, maps[1:], strict=False)
        ]
        pairs = zip(pooled, maps[1:], strict=True)
        return [(a.flatten(2)[:, :, None] * b.flatten(2)[:, None]).mean(-1) for a, b in pairs]

    teacher = [torch.rand(BATCH_SIZE, width, side, side) for side, width in shapes]
    student = [torch.rand_like(maps).requires_grad_() for maps in teacher]

    def step() -> None:
        pairs = zip(flows(student), flows(teacher), strict=True)
        torch.autograd.grad(sum((s - t).square().mean() for s, t in pairs), student)

    return timed(step, 1)
