"""Each command checks its options, and only then imports Keras."""

from pathlib import Path
from typing import Any, NamedTuple

from keras_kd.export.formats import choose_format
from keras_kd.workflow.settings import Inputs, Settings, require_exists, require_seed


class Outcome(NamedTuple):
    text: str = ""
    failure: str | None = None


def quickstart(verbose: int, out: Path, seed: int) -> Outcome:
    require_seed(seed)
    from keras_kd.messages import Reporter
    from keras_kd.workflow import quickstart

    return _outcome_of(quickstart.quickstart(out, seed, Reporter(verbose)))


def distill(verbose: int, preprocess: list[tuple[str, str]], **options: Any) -> Outcome:
    settings = Settings(preprocess=dict(preprocess), **options)
    from keras_kd.messages import Reporter
    from keras_kd.workflow.distillation import run

    return _outcome_of(run(settings, Reporter(verbose)))


def check(verbose: int, preprocess: list[tuple[str, str]], **options: Any) -> Outcome:
    inputs = Inputs(preprocess=dict(preprocess), **options)
    from keras_kd.messages import Reporter
    from keras_kd.workflow import checking

    return Outcome(failure=checking.complaint(checking.check(inputs, Reporter(verbose))))


def export(verbose: int, model: Path, out: Path, format: str | None, **options: Any) -> Outcome:
    require_exists("model", model)
    format = choose_format(out, format)
    from keras_kd.messages import Reporter, format_table
    from keras_kd.workflow.exporting import export_file
    from keras_kd.workflow.result import FILE_COLUMNS, file_rows

    figures = export_file(model, out, format, reporter=Reporter(verbose), **options)
    return Outcome(format_table(FILE_COLUMNS, file_rows({str(out): figures})))


def _outcome_of(result: Any) -> Outcome:
    return Outcome(f"\n{result}", "\n".join(result.export_errors) or None)
