"""What the library tells its user while it works."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import keras
from rich import box, filesize
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


@dataclass(frozen=True)
class Reporter:
    """Prints unless `verbose`, which means what it does in `fit`, is 0."""

    verbose: int | str = 1

    def say(self, message: str) -> None:
        if self.verbose:
            print(message, flush=True)

    def bar(self, total: int, unit: str) -> keras.utils.Progbar:
        level = 1 if isinstance(self.verbose, str) else int(self.verbose)
        return keras.utils.Progbar(total, verbose=level, unit_name=unit)

    def follow(self, counts: Iterable[int], total: int) -> None:
        """Runs through `counts` with a bar of their sum, which may fall short of `total`."""
        bar = self.bar(total, "sample")
        done = 0
        for count in counts:
            done += count
            bar.update(min(done, total - 1), finalize=False)
        bar.update(total, finalize=True)


def format_size(size: int) -> str:
    return filesize.decimal(size)


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]], width: int = 100) -> str:
    columns = [Column(Text(title), overflow="fold") for title in header]
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        # As plain strings, brackets in users' names would be read as markup.
        table.add_row(*map(Text, row))
    buffer = io.StringIO()
    Console(file=buffer, width=width, color_system=None, force_jupyter=False).print(table)
    return buffer.getvalue().strip()
