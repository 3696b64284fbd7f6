"""A job that takes seconds: which of three colours an image has."""

import keras
import numpy as np
from keras import layers
from PIL import Image

NAMES = ["<b>blue", "green & co", "réd"]


def colours(count=60):
    y = np.arange(count) % 3
    noise = np.random.default_rng(0).integers(0, 90, (count, 8, 8, 3))
    return (noise + 160 * np.eye(3)[y][:, None, None]).astype("uint8"), y


def write_folders(root):
    for index, (image, label) in enumerate(zip(*colours(), strict=True)):
        (root / NAMES[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(root / NAMES[label] / f"<img src=x> {index}.png")
    return root


def network(scale=1 / 255, units=3, activation=None):
    body = [layers.Rescaling(scale), layers.Conv2D(3, 1, activation="relu")]
    head = [layers.GlobalAveragePooling2D(), layers.Dense(units, activation)]
    return keras.Sequential([keras.Input((8, 8, 3)), *body, *head])


def teacher(scale=1 / 255, sureness=5.0, order=(0, 1, 2)):
    model = network(scale)
    head = sureness * np.eye(3)[list(order)]
    model.set_weights([np.eye(3)[None, None], np.full(3, -0.3), head, np.zeros(3)])
    return model


def arguments(out, **changes):
    keras.utils.set_random_seed(0)
    x, y = colours()
    return {
        "teachers": [teacher(), teacher(sureness=2.0)],
        "student": network(),
        "data": {"x": x, "y": y},
        "out": out,
        "epochs": 3,
        "batch_size": 16,
        "learning_rate": 0.1,
        "method": "kd",
        "teacher_precision": "float32",
        "verbose": 0,
    } | changes
