"""Works out an output's task from the compiled loss, the head and the labels."""

import warnings
from typing import Any

import keras
import numpy as np
from keras import losses

from keras_kd.graph.layout import Tap
from keras_kd.tasks.binary import Binary
from keras_kd.tasks.multi_class import MultiClass
from keras_kd.tasks.regression import Regression
from keras_kd.tasks.task import Task

CROSS_ENTROPIES: dict[type, tuple[Any, type[Task]]] = {
    losses.SparseCategoricalCrossentropy: (losses.sparse_categorical_crossentropy, MultiClass),
    losses.CategoricalCrossentropy: (losses.categorical_crossentropy, MultiClass),
    losses.CategoricalFocalCrossentropy: (losses.categorical_focal_crossentropy, MultiClass),
    losses.BinaryCrossentropy: (losses.binary_crossentropy, Binary),
    losses.BinaryFocalCrossentropy: (losses.binary_focal_crossentropy, Binary),
}
REGRESSION_LOSSES = {
    losses.MeanSquaredError: losses.mean_squared_error,
    losses.MeanAbsoluteError: losses.mean_absolute_error,
    losses.MeanAbsolutePercentageError: losses.mean_absolute_percentage_error,
    losses.MeanSquaredLogarithmicError: losses.mean_squared_logarithmic_error,
    losses.Huber: losses.huber,
    losses.LogCosh: losses.log_cosh,
    losses.Poisson: losses.poisson,
    losses.CosineSimilarity: losses.cosine_similarity,
}
BY_ACTIVATION: dict[str | None, type[Task]] = {"softmax": MultiClass, "sigmoid": Binary}


def get_loss(identifier: Any) -> Any:
    """Looks a loss up. A function of Keras's own becomes its class, whose settings can be read."""
    if identifier is None:
        return None
    loss = keras.losses.get(identifier)
    functions = {cls: pair[0] for cls, pair in CROSS_ENTROPIES.items()} | REGRESSION_LOSSES
    return next((cls() for cls, function in functions.items() if function is loss), loss)


def implies_linear_head(loss: Any) -> bool:
    return type(loss) in REGRESSION_LOSSES or bool(_setting(loss, "from_logits"))


def infer_task(output: Tap, activation: str | None, loss: Any, y: np.ndarray | None) -> Task | None:
    """The task, or `None` if only a `loss` could tell."""
    if type(loss) in CROSS_ENTROPIES:
        return _cross_entropy_task(output, activation, loss)
    if type(loss) in REGRESSION_LOSSES:
        return Regression(output, loss)
    ignore_class = _setting(loss, "ignore_class")
    if activation in BY_ACTIVATION:
        return BY_ACTIVATION[activation](output, loss, ignore_class=ignore_class)
    if y is not None and _holds_classes(output, y):
        if output.channels > 1:
            return MultiClass(output, loss, ignore_class=ignore_class)
        if loss is None and y.dtype.kind in "iub" and np.isin(y, (-1, 0, 1)).all():
            return Binary(output)
    # Matching the outputs themselves is right whatever they mean.
    return None if loss is None else Regression(output, loss)


def assume_task(output: Tap, has_labels: bool) -> Task:
    """The task of an output that `infer_task` could not tell, but that must have one."""
    if has_labels or output.channels == 1:
        raise ValueError(
            f"`compile` must be given a `loss` for output {output.name!r}: it has no softmax or "
            "sigmoid, and its labels are not integer classes. For example, pass "
            '`loss="mse"` or `loss=keras.losses.CategoricalCrossentropy(from_logits=True)`. '
            "Received: loss=None"
        )
    warnings.warn(
        f"There is no `loss` and no label, so output {output.name!r} is taken for the logits of "
        f"{output.channels} classes. Pass `loss=` to `compile` to say what it is.",
        stacklevel=2,
    )
    return MultiClass(output)


def _setting(loss: Any, name: str) -> Any:
    """Keras's own losses keep some of their settings only in their config."""
    config = loss.get_config() if type(loss) in CROSS_ENTROPIES else {}
    return config.get(name, getattr(loss, name, None))


def _holds_classes(output: Tap, y: np.ndarray) -> bool:
    rank = max(1, len(output.shape))
    has_no_class_axis = y.ndim == rank or (y.ndim == rank + 1 and y.shape[-1] == 1)
    return has_no_class_axis and bool(np.all(y == np.floor(y.astype("float64"))))


def _cross_entropy_task(output: Tap, activation: str | None, loss: losses.Loss) -> Task:
    task = CROSS_ENTROPIES[type(loss)][1]
    name = type(loss).__name__
    if activation == "linear" and not _setting(loss, "from_logits"):
        raise ValueError(
            f"`loss` must take logits, since output {output.name!r} has no softmax or sigmoid: "
            f"pass `keras.losses.{name}(from_logits=True)`. Received: from_logits=False"
        )
    if activation == task.foreign_activation:
        raise ValueError(
            f"`loss` must suit output {output.name!r}, which ends in a {activation}. "
            f"Received: {name}, which is for {task.description}"
        )
    # Probabilities are clipped before their logarithm is taken, which logits never need.
    config = loss.get_config() | {"from_logits": True}
    ignore_class = config.pop("ignore_class", None)
    return task(output, type(loss).from_config(config), True, ignore_class)
