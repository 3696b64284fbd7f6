"""Times keras_kd beside PyTorch and `keras.distillation`. Every model is untrained."""

import numpy as np

BATCH_SIZE = 64
CLASSES = 100
TEACHERS = 3


def make_images(count: int, size: int = 32) -> tuple[np.ndarray, np.ndarray]:
    """Noisy patches of colour, so that the benchmark needs no data."""
    random = np.random.default_rng(0)
    patches = random.normal(128, 55, (count, 4, 4, 3)).repeat(size // 4, 1).repeat(size // 4, 2)
    images = (patches + random.normal(0, 15, patches.shape)).clip(0, 255).astype("uint8")
    return images, random.integers(0, CLASSES, count)
