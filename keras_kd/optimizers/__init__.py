"""Optimizers for students."""

from keras_kd.optimizers.muon import Muon

__all__ = ["Muon"]
