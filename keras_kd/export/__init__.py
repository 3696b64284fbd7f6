"""Writes the student alone, in a form that needs no keras_kd to load."""
