"""Run each benchmark from the `scripts` folder, as `python -m benchmarks.<name>`."""

import os

# These have an effect only before TensorFlow is imported.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
