"""The first 8,000 training and 2,000 test images of Fashion-MNIST, with their labels.

Han Xiao, Kashif Rasul and Roland Vollgraf, Zalando Research, 2017. See LICENSE in this folder.
"""

from pathlib import Path

import numpy as np

CLASSES = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
Split = tuple[np.ndarray, np.ndarray]


def load_sample() -> tuple[Split, Split]:
    """The training and test splits: 8-bit images of shape (28, 28, 1), and integer labels."""
    with np.load(Path(__file__).with_name("sample.npz")) as file:
        return (file["x_train"], file["y_train"]), (file["x_test"], file["y_test"])
