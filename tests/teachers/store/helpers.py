import keras
import numpy as np

import keras_kd as kd
from tests.helpers import CLASSES, convnet, images


def teachers():
    return [convnet(6, seed=1, norm=False), convnet(2, seed=2)]


def write(path, *data, method="ca_mkd", **arguments):
    model = kd.MultiTeacherDistiller(convnet(), teachers(), method)
    return model.precompute(*data, path=path, **{"verbose": 0} | arguments)


def records(store, view):
    """Reads a view with NumPy alone."""
    paths = sorted(store.path.glob(f"view_{view:03d}/*.npy"))
    return np.concatenate([np.load(path, mmap_mode="r") for path in paths])


class Augmented(keras.utils.PyDataset):
    """22 images in batches of 4, shuffled and mixed up anew in each epoch."""

    def __init__(self, seed=0):
        super().__init__()
        self.x, labels = images(22)
        self.y = np.eye(CLASSES, dtype="float32")[labels]
        self.random = np.random.default_rng(seed)
        self.on_epoch_end()

    def __len__(self):
        return 6

    def on_epoch_end(self):
        self.orders = [self.random.permutation(22) for _ in range(2)]
        self.share = np.float32(self.random.uniform(0.6, 0.9))

    def __getitem__(self, index):
        a, b = (order[4 * index : 4 * index + 4] for order in self.orders)
        return tuple(self.share * v[a] + (1 - self.share) * v[b] for v in (self.x, self.y))
