import errno
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import fields

from keras_kd.cli import commands
from keras_kd.cli.parser import FLAGS, make_parser
from keras_kd.workflow.settings import Settings

RESUMING = "Run the same command again to go on."


def main(arguments: Sequence[str] | None = None) -> None:
    options = vars(make_parser().parse_args(arguments))
    command = getattr(commands, options.pop("command"))
    # These have an effect only before TensorFlow is imported.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        # A bar that redraws itself would fill a log file.
        text, failure = command(1 if sys.stdout.isatty() else 2, **options)
    except KeyboardInterrupt:
        print(f"\nkeras-kd: Stopped. {RESUMING}", file=sys.stderr)
        sys.exit(130)
    except (ValueError, OSError, FloatingPointError) as error:
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        text, failure = "", f"The disk is full: {error}. {RESUMING}" if is_full else str(error)
    if text:
        print(text)
    if failure:
        sys.exit(f"keras-kd: {_with_flags(failure)}")


def _with_flags(message: str) -> str:
    """The library's messages name arguments as Python does."""
    names = [*(field.name for field in fields(Settings)), "format", "overwrite"]
    flags = {name: f"--{name.replace('_', '-')}" for name in names} | FLAGS
    return re.sub(r"`(\w+)`", lambda match: flags.get(match[1], match[0]), message)
