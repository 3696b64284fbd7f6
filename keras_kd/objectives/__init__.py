"""What is compared between the teachers and the student. Objectives own every extra variable."""

from keras_kd.objectives.context import Context
from keras_kd.objectives.features import Features
from keras_kd.objectives.flow import Flow
from keras_kd.objectives.logits import Logits
from keras_kd.objectives.objective import Objective, Term

__all__ = ["Context", "Features", "Flow", "Logits", "Objective", "Term"]
