"""Splits the dicts that tensorflow-datasets yields into inputs and labels."""

from collections.abc import Sequence
from typing import Any

from keras_kd.tensors import Nested

INPUT_KEYS = ("image", "images", "text", "features")
LABEL_KEYS = ("label", "labels")


def split_record(record: dict[str, Any], inputs: Sequence[str], outputs: Sequence[str]) -> Nested:
    """Returns `(x, y)` or `(x,)`. `inputs` and `outputs` are the names that the models use."""
    label_key = next((key for key in LABEL_KEYS if key in record and key not in inputs), None)
    has_named_labels = label_key is None and all(name in record for name in outputs)
    label_keys = outputs if has_named_labels else [label_key]
    rest = {key: value for key, value in record.items() if key not in label_keys}

    x = {name: rest[name] for name in inputs if name in rest}
    if len(x) < 2:
        usual = [rest[key] for key in INPUT_KEYS if key in rest]
        alone = list(rest.values()) if len(rest) == 1 else []
        # An unknown structure goes to the models whole, and they say what they miss.
        x = next(iter([*x.values(), *usual, *alone]), rest)

    if has_named_labels:
        return x, {name: record[name] for name in outputs}
    return (x,) if label_key is None else (x, record[label_key])
