"""The options that every analysis shares, and how a report, an error and progress leave the program."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

import typer

from vestigia_nix.delivery import deliver
from vestigia_nix.errors import VestigiaError, described
from vestigia_nix.report import expectation
from vestigia_nix.report.encoding import printable
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.model import TIMEOUT, TOOL_FAILURE, Finding, Report, Site

_RECAP_LINES = 12  # Nix shows the last 25 lines of a failed log, and a matrix's grid should be among them.

Result = TypeVar("Result")

FormatOption = Annotated[Form, typer.Option("--format", help="The form of the report on stdout.")]
OutOption = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Also write the JSON report here.")]
TimeoutOption = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", help="Give up as inconclusive after this.")
]
ExpectOption = Annotated[
    str | None,
    typer.Option(
        "--expect",
        metavar="WHAT",
        help="Exit with 0 only for this: pass, fail, a result code, or a JSON list of patterns for the findings.",
    ),
]
CacheableOption = Annotated[
    bool,
    typer.Option("--cacheable", help="Exit with 0 for any verdict, unless a time-out or a crashed tool had a part."),
]


def with_options(*groups: Callable[..., object]) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Spells out a verb's `**options` for typer. Each group is a function that only declares some of them."""

    def extend(verb: Callable[..., Result]) -> Callable[..., Result]:
        declared = [each for function in (verb, *groups) for each in inspect.signature(function).parameters.values()]
        named = [each for each in declared if each.kind is not each.VAR_KEYWORD]
        vars(verb)["__signature__"] = inspect.Signature(named)
        verb.__annotations__ = {each.name: each.annotation for each in named}
        return verb

    return extend


def reporting(verb: Callable[..., Report]) -> Callable[..., None]:
    """Makes a command of a function that returns a report, and gives it the options that say what to do with that."""

    def command(
        *,
        expect: ExpectOption = None,
        form: FormatOption = Form.TEXT,
        out: OutOption = None,
        cacheable: CacheableOption = False,
        **options: Any,
    ) -> None:
        report = deliver(verb, options, expect, out, lambda report: write_stdout(render(report, form)))
        exit_for(report, is_expecting=expect is not None, cacheable=cacheable)

    own = [each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]
    vars(command)["__signature__"] = inspect.Signature([*inspect.signature(verb).parameters.values(), *own])
    command.__annotations__ = verb.__annotations__ | command.__annotations__
    command.__doc__ = verb.__doc__
    return command


def exit_for(report: Report, *, is_expecting: bool, cacheable: bool = False) -> NoReturn:
    if cacheable:
        if luck := [reason.message for reason in report.reasons if reason.kind in (TIMEOUT, TOOL_FAILURE)]:
            raise VestigiaError("\n".join([*luck, "Such a result is never cached. If time ran out, raise `timeout`."]))
        raise typer.Exit(0)
    if not is_expecting:
        raise typer.Exit(report.verdict.status)
    print_shortfalls(report)
    raise typer.Exit(expectation.status(report))


def print_shortfalls(report: Report) -> None:
    """Says briefly, where a failed log ends, how the expectation was missed."""
    lines = []
    for name, summary, missing, unexpected, reasons in expectation.shortfalls(report):
        lines.append(f"{name}: {summary}")
        lines += [f"  missing: {json.dumps(pattern)}" for pattern in missing]
        lines += [f"  inconclusive: {reason.message}" for reason in reasons]
        causes_first = sorted(unexpected, key=lambda finding: bool(getattr(finding, "cause", None)))
        lines += [f"  {_headline(finding)}" for finding in causes_first]
    for line in lines[:_RECAP_LINES]:
        print(printable(line).replace("\n", " "), file=sys.stderr)
    if len(lines) > _RECAP_LINES:
        print(f"  and {len(lines) - _RECAP_LINES} more lines like these", file=sys.stderr)


def _headline(finding: Finding) -> str:
    function = f" in {finding.function}" if isinstance(finding, Site) and finding.function else ""
    return f"{finding.where or '?'}: {finding.kind}{function}: {finding.message}"


def write_stdout(content: bytes) -> None:
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # The reader has seen enough, and the exit status must still be the verdict's.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(error: VestigiaError | OSError) -> int:
    """Prints an error and returns its exit status."""
    if isinstance(error, VestigiaError):
        print(f"vestigia: {error}", file=sys.stderr)
        return error.status
    print(f"vestigia: {described(error)}", file=sys.stderr)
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
