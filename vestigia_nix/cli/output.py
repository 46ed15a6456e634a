"""The options that every analysis shares, and how a report, an error and progress leave the program."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import product
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from vestigia_nix import files
from vestigia_nix.errors import Refused, VestigiaError
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.model import Report, worst_status

_OUTPUTS = ("out", "dump_path", "save_publics", "certificate", "replay")  # The parameters that name a file to replace.

FormatOption = Annotated[Form, typer.Option("--format", help="The form of the report on stdout.")]
OutOption = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Also write the JSON report here.")]
TimeoutOption = Annotated[
    float,
    typer.Option("--timeout", metavar="SECONDS", min=0.001, max=1e7, help="Give up as inconclusive after this."),
]


def sparing_inputs(verb: Callable[..., None]) -> Callable[..., None]:
    """Makes a verb refuse an output that is a file which another of its arguments names too."""

    @wraps(verb)
    def guarded(**arguments: object) -> None:
        named = [
            (name, Path(value))
            for name, given in arguments.items()
            for value in (given if isinstance(given, list) else [given])
            if isinstance(value, str | Path) and os.path.isfile(value)  # noqa: PTH113  # Path raises on a long name.
        ]
        for output, (_, other) in product([path for name, path in named if name in _OUTPUTS], named):
            if output is not other and output.samefile(other):
                raise Refused(f"an output would overwrite {output}, which this command also uses")
        verb(**arguments)

    return guarded


def write_stdout(content: bytes) -> None:
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # The reader has seen enough, and the exit status must still be the verdict's.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def finish(report: Report, form: Form | None, out: Path | None, *other_statuses: int) -> NoReturn:
    """Prints the report (unless `form` is None), stores it, and exits with its status or a worse one."""
    if form:
        write_stdout(render(report, form))
    if out:
        files.replace(out, render(report, Form.JSON))
    raise typer.Exit(worst_status([report.verdict.status, *other_statuses]))


def complain(error: VestigiaError | OSError) -> int:
    """Prints an error and returns its exit status."""
    if isinstance(error, VestigiaError):
        print(f"vestigia: {error}", file=sys.stderr)
        return error.status
    place = f"{error.filename}: " if error.filename else ""
    print(f"vestigia: {place}{error.strerror or error}", file=sys.stderr)
    return 2


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total) that moves a bar, which only a terminal sees."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(title), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
