"""A run's report: one page that needs no network and runs no script."""

from keras_kd.workflow.report.page import render

__all__ = ["render"]
