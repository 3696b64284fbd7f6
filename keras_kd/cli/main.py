import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from keras_kd import __version__


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "keras-kd", description="Multi-teacher knowledge distillation."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="command")
    summary = "distil three small teachers on a sample of Fashion-MNIST, and export the student"
    command = commands.add_parser("quickstart", help=summary, description=summary)
    command.add_argument("--out", type=Path, required=True, help="the folder to write to")
    command.add_argument("--seed", type=int, default=0, help="seeds every model (default: 0)")
    options = parser.parse_args(arguments)
    if not 0 <= options.seed < 2**31:
        command.error(f"--seed must be from 0 to {2**31 - 1}. Received: {options.seed}")

    # These have an effect only before TensorFlow is imported.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from keras_kd.messages import Reporter
    from keras_kd.workflow.quickstart import quickstart

    try:
        # A bar that redraws itself would fill a log file.
        result = quickstart(options.out, options.seed, Reporter(1 if sys.stdout.isatty() else 2))
    except OSError as error:
        sys.exit(f"keras-kd: {error}")
    print(f"\n{result}")
