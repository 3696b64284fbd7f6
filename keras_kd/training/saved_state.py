"""What a saved distiller and its checkpoints hold besides the variables of their layers."""

from typing import Any

import numpy as np

from keras_kd.teachers.precision import PRECISIONS
from keras_kd.training.wiring import Wiring

FORMAT_VERSION = 1
UNDECIDED = -1


def require_known_format(version: int) -> None:
    if version != FORMAT_VERSION:
        raise ValueError(
            f"The saved distiller has format version {version}, and this keras-kd reads version "
            f"{FORMAT_VERSION}. Upgrade keras-kd."
        )


def save_state(wiring: Wiring, store: Any) -> None:
    assert wiring.blueprint is not None
    chosen = [wiring.chosen_precisions.get(name) for name in wiring.blueprint.teachers]
    store["format_version"] = np.array(FORMAT_VERSION)
    store["precisions"] = np.array([PRECISIONS.index(p) if p else UNDECIDED for p in chosen])


def load_state(wiring: Wiring, store: Any) -> None:
    assert wiring.blueprint is not None
    if "format_version" not in store.keys():  # noqa: SIM118 - a store is no dict.
        raise ValueError(
            "The file must hold the weights of a distiller. For those of a student alone, use "
            "`distiller.student.load_weights`."
        )
    require_known_format(int(np.asarray(store["format_version"])))
    if wiring.precision == "auto":
        codes = zip(wiring.blueprint.teachers, np.asarray(store["precisions"]), strict=True)
        wiring.chosen_precisions.update({n: PRECISIONS[c] for n, c in codes if c != UNDECIDED})
