"""The files that a run is asked to write. None replaces an input, and none is left holding an earlier run's result."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path

from vestigia_nix import files
from vestigia_nix.errors import Refused

# How our results begin: JSON and dumps, a certificate, SARIF, JUnit and the page. A kept taint run is named by its
# folder, so one that is given as an output may well be an input.
_HEAD_OF_RESULT = re.compile(
    rb'\{\s*"schema": ?"vestigia/(?!taint-run)|; vestigia/certificate-|\{\s*"\$schema": "[^"]*sarif.*"name": "vestigia"'
    rb"|<\?xml [^>]*>\s*<testsuites |<!doctype html>.*content=\"default-src 'none'; style-src",
    re.DOTALL,
)
_TAIL_OF_TEXT = re.compile(rb"(: |^)(pass|(fail, )?as expected)( \(.*\))?\n\Z", re.MULTILINE)
_SAMPLE = 1024
# A harness's libraries and sources are inputs too, though only its headers and debug information name them.
_SOURCE_SUFFIXES = {".c", ".h", ".cc", ".cpp", ".hpp", ".S", ".s", ".rs", ".go", ".vp", ".nix"}

has_claimed = False


@contextmanager
def claimed(outputs: Sequence[Path], inputs: Iterable[Path]) -> Iterator[None]:
    """Empties the outputs that hold earlier results before the work starts, since we may be killed at any time.

    Those that are still empty at the end are removed. Other files stay as they are until they are written.
    """
    global has_claimed  # noqa: PLW0603
    has_claimed = True
    files.inputs.update(inputs)
    replaced = [path for path in outputs if not files.is_stream(path)]
    for one, other in combinations(replaced, 2):
        if one.resolve() == other.resolve():
            raise Refused(f"one output would overwrite another, {one}")
    emptied = [path for path in replaced if not _is_input(path) and _holds_result(path)]
    try:
        for path in emptied:
            files.replace(path, b"")
        for path in outputs:
            _refuse_input(path)
        yield
    finally:
        for path in emptied:
            with suppress(OSError):
                if not path.is_symlink() and not path.stat().st_size and path.stat().st_uid == os.geteuid():
                    path.unlink()


def write(path: Path, content: bytes, *, is_source: bool = False) -> None:
    """By now the run knows the inputs that no argument names, such as included files."""
    _refuse_input(path)
    if not is_source and path.suffix in _SOURCE_SUFFIXES and path.is_file() and path.stat().st_size:
        raise Refused(f"an output would overwrite {path}, which is a source file")
    files.replace(path, content)


def _is_input(path: Path) -> bool:
    return path.is_file() and any(
        os.path.isfile(each) and path.samefile(each)  # noqa: PTH113  # Path raises on a name that is too long.
        for each in files.inputs
    )


def _refuse_input(path: Path) -> None:
    if _is_input(path):
        raise Refused(f"an output would overwrite {path}, which this command also uses")
    if path.is_dir():
        raise Refused(f"cannot write {path}: it is a folder")
    if _ends_of(path)[0].startswith(b"\x7fELF"):
        raise Refused(f"an output would overwrite {path}, which is a program or a library")


def _holds_result(path: Path) -> bool:
    head, tail = _ends_of(path)
    return bool(_HEAD_OF_RESULT.match(head) or _TAIL_OF_TEXT.search(tail))


def _ends_of(path: Path) -> tuple[bytes, bytes]:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b"", b""
    with path.open("rb") as stream:
        head = stream.read(_SAMPLE)
        stream.seek(max(path.stat().st_size - _SAMPLE, 0))
        return head, stream.read(_SAMPLE)


def named_by(words: Iterable[str | Path]) -> Iterator[Path]:
    """The files that some arguments may name, also as `--key=FILE` or `@FILE`."""
    for word in words:
        yield Path(word)
        if isinstance(word, str) and (tail := re.split("[=@]", word, maxsplit=1)[1:]):
            yield Path(tail[0])
