"""Times keras_kd beside PyTorch and `keras.distillation`. Every model is untrained."""

import numpy as np

from benchmarks.speed.machine import has_gpu

BATCH_SIZE = 64
CLASSES = 100
TEACHERS = 3
# A GPU needs more steps for a round that is long enough to time.
REPEATS = 20 if has_gpu() else 1
# On a GPU the contenders are set up at once, which would disturb the timing in "auto".
FAST_PRECISION = "bfloat16" if has_gpu() else "auto"


def make_images(count: int, size: int = 32) -> tuple[np.ndarray, np.ndarray]:
    """Noisy patches of colour, so that the benchmark needs no data."""
    random = np.random.default_rng(0)
    patches = random.normal(128, 55, (count, 4, 4, 3)).repeat(size // 4, 1).repeat(size // 4, 2)
    images = (patches + random.normal(0, 15, patches.shape)).clip(0, 255).astype("uint8")
    return images, random.integers(0, CLASSES, count)
