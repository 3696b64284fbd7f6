"""Keeps augmented views of the data on disk, each beside what the teachers said about it."""
