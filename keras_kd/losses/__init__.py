"""How a student's tensors are compared with a teacher's. Called as `loss(teacher, student)`."""

from keras_kd.losses.attention import Attention
from keras_kd.losses.dist import DIST
from keras_kd.losses.dkd import DKD
from keras_kd.losses.fsp import FSP
from keras_kd.losses.rkd import RKD
from keras_kd.losses.similarity import Similarity
from keras_kd.losses.soft_targets import SoftTargets
from keras_kd.losses.standardized_logits import StandardizedLogits
from keras_kd.losses.structure import StructureLoss

__all__ = [
    "DIST",
    "DKD",
    "FSP",
    "RKD",
    "Attention",
    "Similarity",
    "SoftTargets",
    "StandardizedLogits",
    "StructureLoss",
]
