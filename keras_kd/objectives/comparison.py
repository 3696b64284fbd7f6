"""What an objective asks of its loss, and what it hands to it."""

import functools
import inspect
from typing import Any

import keras

from keras_kd.tasks.task import LossFunction


def require_loss(loss: Any, is_suitable: bool, kind: str) -> None:
    """`kind` describes a suitable loss."""
    if not isinstance(loss, keras.losses.Loss) or not is_suitable:
        raise ValueError(f"`loss` must be a `keras.losses.Loss` {kind}. Received: loss={loss!r}")
    if loss.reduction not in ("sum_over_batch_size", "mean"):
        raise ValueError(
            "`loss` must keep its default `reduction`, since the objective weights each sample "
            f"and takes the mean. Received: reduction={loss.reduction!r}"
        )


def takes(loss: keras.losses.Loss, argument: str) -> bool:
    return argument in inspect.signature(loss.call).parameters


def with_arguments(loss: keras.losses.Loss, **offered: Any) -> LossFunction:
    """The unreduced loss, given those of the offered arguments that its `call` names."""
    return functools.partial(loss.call, **{k: v for k, v in offered.items() if takes(loss, k)})
