"""Reads the kinds of data that `fit` takes, and augments images."""

from keras_kd.data.augmented_images import AugmentedImages

__all__ = ["AugmentedImages"]
