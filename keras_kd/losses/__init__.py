"""How a student's tensors are compared with a teacher's. Called as `loss(teacher, student)`."""

from keras_kd.losses.fsp import FSP
from keras_kd.losses.soft_targets import SoftTargets

__all__ = ["FSP", "SoftTargets"]
