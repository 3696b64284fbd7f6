"""Reads labelled images from where users keep them."""
