import math

import keras
import numpy as np

from keras_kd.arguments import require_count, unknown_name
from keras_kd.data.rand_augment import make_rand_augment

MIXES = ("cutmix", "mixup")


class AugmentedImages(keras.utils.PyDataset):
    """Shuffled batches in which each image gets its own crop, flip and partner to mix with.

    Keras's `RandomCrop` draws one offset for a whole batch, which gives fewer different views.

    Args:
        images: An array of shape (samples, height, width, channels).
        labels: One label for each image. With `mix`, classes from 0, or -1 where there is none.
        batch_size: The images in a batch. The last batch may have fewer.
        padding: The pixels of black that are added on each side, ahead of the crop.
        flip: Whether half of the images are mirrored.
        mix: `"cutmix"` pastes a box of another image in, and `"mixup"` blends two. The labels
            become rows of probabilities, of zeros where either image has no label.
        classes: The length of those rows. `mix` needs it.
        seed: Left out, it follows `keras.utils.set_random_seed`.
        rand_augment: The magnitude, up to 1, of keras-cv's RandAugment, which comes ahead of the
            mixing. It needs RGB pixels from 0 to 255, and the `cv` extra.
        epoch_size: The images in an epoch, if not each of them once.

    >>> data = AugmentedImages(np.ones((5, 8, 8, 3)), np.arange(5), 4, mix="cutmix", classes=10)
    >>> len(data), [array.shape for array in data[0]]
    (2, [(4, 8, 8, 3), (4, 10)])
    """

    def __init__(
        self,
        images: np.ndarray,
        labels: np.ndarray,
        batch_size: int = 64,
        padding: int = 4,
        flip: bool = True,
        mix: str | None = None,
        classes: int | None = None,
        seed: int | None = None,
        rand_augment: float | None = None,
        epoch_size: int | None = None,
    ) -> None:
        super().__init__()
        self.images, self.labels = np.asarray(images), np.asarray(labels)
        if self.images.ndim != 4 or self.images.shape[:1] != self.labels.shape[:1]:
            raise ValueError(
                "`images` must have shape (samples, height, width, channels), with one of "
                f"`labels` each. Received: shapes {self.images.shape} and {self.labels.shape}"
            )
        if mix is not None:
            if mix not in MIXES:
                raise unknown_name("mix", mix, MIXES)
            self.labels = _as_classes(self.labels, require_count("classes", classes))
        elif classes is not None:
            raise ValueError(f"`classes` must be left out without `mix`. Received: {classes}")
        self.batch_size = require_count("batch_size", batch_size)
        self.padding = padding and require_count("padding", padding)
        self.flip = flip
        self.mix = mix
        self.classes = classes
        self.seed = np.random.randint(2**31) if seed is None else seed
        self.epoch_size = (
            len(self.labels) if epoch_size is None else require_count("epoch_size", epoch_size)
        )
        self._distort = None
        if rand_augment is not None:
            self._distort = make_rand_augment(rand_augment, self.images.shape[1:], self.seed)
        self.seek(0)

    def __len__(self) -> int:
        return math.ceil(self.epoch_size / self.batch_size)

    def on_epoch_end(self) -> None:
        self.seek(self._epoch + 1)

    def seek(self, epoch: int) -> None:
        """Goes to the views of an epoch, for a run that resumes there."""
        self._epoch = epoch
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.labels))
        self._order = np.resize(order, self.epoch_size)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self._order[index * self.batch_size : (index + 1) * self.batch_size]
        random = np.random.default_rng([self.seed, self._epoch, index + 1])
        images, labels = self._crop_and_flip(self.images[rows], random), self.labels[rows]
        if self._distort is not None:
            images = self._distort(images)
        if self.mix is None:
            return images, labels
        images, shares = (_cutmix if self.mix == "cutmix" else _mixup)(images, random)
        own = (labels[:, None] == np.arange(self.classes or 0)).astype("float32")
        is_labelled = np.minimum(labels, _partners(labels)) >= 0
        mixed = own + shares[:, None] * (_partners(own) - own)
        return images, mixed * is_labelled[:, None]

    def _crop_and_flip(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        count, height, width, _ = images.shape
        margin = (self.padding, self.padding)
        padded = np.pad(images, [(0, 0), margin, margin, (0, 0)])
        corners = random.integers(0, 2 * self.padding + 1, (count, 2))
        steps = random.choice(np.array([1, -1] if self.flip else [1]), (count,)).tolist()
        for image, source, (top, left), step in zip(images, padded, corners, steps, strict=True):
            image[:] = source[top : top + height, left : left + width][:, ::step]
        return images


def _partners(batch: np.ndarray) -> np.ndarray:
    return np.roll(batch, 1, axis=0)


def _mixup(images: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The mixed images, and the partner's share of each."""
    images, shares = images.astype("float32"), random.random(len(images), "float32")
    return images + shares[:, None, None, None] * (_partners(images) - images), shares


def _cutmix(images: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A box has a uniform share of the area and a uniform centre, and is cut at the edges."""
    size = np.array(images.shape[1:3])
    centres = random.random((len(images), 2)) * size
    reaches = np.sqrt(random.random((len(images), 1))) * size / 2
    starts, stops = (np.rint(centres + r).clip(0, size).astype(int) for r in (-reaches, reaches))
    for image, partner, start, stop in zip(images, _partners(images), starts, stops, strict=True):
        box = tuple(map(slice, start, stop))
        image[box] = partner[box]
    return images, ((stops - starts) / size).prod(axis=1, dtype="float32")


def _as_classes(labels: np.ndarray, classes: int) -> np.ndarray:
    if labels.size != len(labels):
        raise ValueError(f"`labels` must be one class for each image. Received: {labels.shape}")
    if len(invalid := labels[~np.isin(labels, np.arange(-1, classes))]):
        raise ValueError(
            f"`labels` must be classes from 0 to {classes - 1}, or -1. Received: {invalid[0]}"
        )
    return labels.reshape(-1).astype(int)
