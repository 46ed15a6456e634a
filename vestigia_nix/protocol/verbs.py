"""The verb `verify`, for one model or many. The command, Python and Nix all come through here."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from vestigia_nix import files, tools
from vestigia_nix.errors import VestigiaError
from vestigia_nix.protocol import verify as engine
from vestigia_nix.protocol.syntax.tokens import MAX_BYTES
from vestigia_nix.protocol.verify import Options
from vestigia_nix.report.model import MergedReport, Reason, merged
from vestigia_nix.report.protocol import ProtocolReport

Result = ProtocolReport | VestigiaError | OSError
Progress = Callable[[int, int], None]


def verify(path: Path, *, on_progress: Progress | None = None, **options: Any) -> ProtocolReport:
    decided = count(1)

    def on_result(_: int, total: int, *__: object) -> None:
        assert on_progress
        on_progress(next(decided), total)

    text = files.read_text(path, limit=MAX_BYTES)
    return engine.verify(text, Options(**options), name=str(path), on_result=on_result if on_progress else None)


def verify_each(models: Sequence[Path], *, on_progress: Progress, **options: Any) -> list[Result]:
    """On all cores. A model that is refused does not stop the others."""

    def verify_batch(indices: range) -> dict[int, Result]:
        results: dict[int, Result] = {}
        for index in indices:
            try:
                results[index] = verify(models[index], **options)
            except (VestigiaError, OSError) as error:
                results[index] = error
        return results

    batches = min(len(models), 8 * tools.cores())  # Most models take less time than a fork does.
    done: dict[int, Result] = {}
    for _, results in tools.in_processes(
        verify_batch, [range(first, len(models), batches) for first in range(batches)]
    ):
        done |= results
        on_progress(len(done), len(models))
    return [done[index] for index in range(len(models))]


def merge(results: Sequence[Result]) -> MergedReport:
    reports = [result for result in results if isinstance(result, ProtocolReport)]
    report = merged(reports)
    if unread := len(results) - len(reports):  # It must not read as a pass of everything that was asked.
        report.reasons.append(Reason("refused", f"{unread} of {len(results)} models could not be read"))
    return report
