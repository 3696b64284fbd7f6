"""Multi-teacher knowledge distillation for Keras 3."""

import sys
from pathlib import Path

__version__ = "0.1.0"
__all__ = [
    "MultiTeacherDistiller",
    "Teacher",
    "TeacherStore",
    "data",
    "distill",
    "losses",
    "methods",
    "models",
    "objectives",
    "optimizers",
    "weighting",
]

# Importing registers the classes that `keras.saving.load_model` needs, so it cannot be lazy. Only
# the command skips it, to answer `--help` at once and to set TensorFlow up before it loads.
if Path(sys.argv[0] if sys.argv else "").stem != "keras-kd":
    from keras_kd import data, losses, methods, models, objectives, optimizers, weighting
    from keras_kd.distiller import MultiTeacherDistiller
    from keras_kd.teachers.store.teacher_store import TeacherStore
    from keras_kd.teachers.teacher import Teacher
    from keras_kd.workflow.distillation import distill
