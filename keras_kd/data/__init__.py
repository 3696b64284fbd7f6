"""Reads the kinds of data that `fit` takes."""
