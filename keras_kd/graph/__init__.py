"""Reads and rewrites Keras graphs. Nothing here changes the model that it is given."""
