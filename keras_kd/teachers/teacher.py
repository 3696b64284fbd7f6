import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import keras

from keras_kd.graph.extractor import Selector
from keras_kd.graph.saved_model import open_saved_model
from keras_kd.tensors import Nested


class Teacher:
    """A model, with what the distiller cannot infer about it.

    Args:
        model: A Keras model, a `keras.layers.TFSMLayer`, or the path of a SavedModel folder.
        preprocess: Turns a batch of the data into what this model expects, with `keras.ops` or
            plain arithmetic. It replaces a keras-hub task's own scaling. Resizing follows it.
        features: The taps from first to last: names of layers, or keys or indices of outputs.
        output: The key, name or index of the output to learn from. For a student with several
            outputs, a dict from the student's output names to these.

    >>> from keras_kd.models import resnet8
    >>> teacher = Teacher(resnet8(), preprocess=lambda x: x * 255, features=["stage3_block1_out"])
    """

    def __init__(
        self,
        model: keras.Model | keras.layers.TFSMLayer | str | os.PathLike[str],
        preprocess: Callable[[Nested], Nested] | None = None,
        features: Selector | Sequence[Selector] | None = None,
        output: Selector | Mapping[str, Selector] | None = None,
    ) -> None:
        is_folder = isinstance(model, (str, os.PathLike)) and Path(model, "saved_model.pb").exists()
        if is_folder or isinstance(model, keras.layers.TFSMLayer):
            model = open_saved_model(model)
        if not isinstance(model, keras.Model):
            raise ValueError(
                "A teacher must be a `keras.Model`, a `keras.layers.TFSMLayer` or the path of a "
                f"SavedModel folder. Received: {model!r}"
            )
        if preprocess is not None and not callable(preprocess):
            raise ValueError(f"`preprocess` must be callable. Received: preprocess={preprocess!r}")
        self.model = model
        self.preprocess = preprocess
        self.features = as_selectors(features, "features")
        self.output = output


type Teachers = (
    Teacher | keras.Model | Sequence[Teacher | keras.Model] | Mapping[str, Teacher | keras.Model]
)


def name_teachers(teachers: Teachers) -> dict[str, Teacher]:
    if isinstance(teachers, Mapping):
        named = dict(teachers)
    else:
        listed = teachers if isinstance(teachers, (list, tuple)) else [teachers]
        named = {f"teacher_{position}": teacher for position, teacher in enumerate(listed)}
    if teachers is None or not named:
        raise ValueError(f"`teachers` must hold at least one model. Received: teachers={teachers}")
    if not all(isinstance(name, str) and name for name in named):
        raise ValueError(f"The keys of `teachers` must be names. Received: {list(named)}")
    return {name: t if isinstance(t, Teacher) else Teacher(t) for name, t in named.items()}


def as_selectors(
    selectors: Selector | Sequence[Selector] | None, argument: str
) -> list[Selector] | None:
    if selectors is None:
        return None
    listed = list(selectors) if isinstance(selectors, (list, tuple)) else [selectors]
    if not listed or not all(isinstance(selector, (str, int)) for selector in listed):
        raise ValueError(f"`{argument}` must hold names or indices. Received: {selectors!r}")
    return listed  # type: ignore[return-value]
