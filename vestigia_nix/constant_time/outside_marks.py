"""Marks from outside: `--secret`, `--public` and `--secret-file`, for a program that makes no marks of its own."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.errors import Refused
from vestigia_nix.report.model import Reason

RETURN_VALUE = 0  # In place of an argument's number.
_MOST_ARGUMENTS = 32
_LONGEST_MARK = 1 << 30
_FORMS = "FUNCTION:argN, FUNCTION:argN[SIZE], FUNCTION:argN[SIZE]@return or FUNCTION:return"
_VALUE = re.compile(
    r"(?:(?P<unit>arg|word)(?P<argument>\d{1,9})|return)"
    r"(?:\[(?:(?:arg|word)(?P<size_argument>\d{1,9})|(?P<size>0x[0-9a-fA-F]{1,16}|\d{1,20}))\])?"
    r"(?P<at_return>@return)?",
    re.ASCII,
)


class FunctionMark(NamedTuple):
    option: str  # As the user wrote it, for messages.
    is_secret: bool
    function: str
    argument: int  # From 1, or RETURN_VALUE.
    # With either of these the argument is a pointer, and the mark is on that many bytes. Otherwise both are 0.
    size: int
    size_argument: int
    at_return: bool
    counts_words: bool  # Written as `wordN`, by someone who knows the calling convention.

    @property
    def is_of_value(self) -> bool:
        return not (self.size or self.size_argument)


class FileMark(NamedTuple):
    option: str
    device: int
    inode: int
    size: int


OutsideMark = FunctionMark | FileMark
# What became of each option in one run: why it marked nothing, or None if it marked something.
MarkOutcomes = dict[str, str | None]


def parse_marks(
    secret: Sequence[str] | None, public: Sequence[str] | None, secret_file: Sequence[Path] | None
) -> tuple[OutsideMark, ...]:
    """Public marks come last, so that they can take a field out of a secret structure."""
    marks: list[OutsideMark] = [
        *(_function_mark("--secret", text) for text in secret or ()),
        *(_file_mark(Path(path)) for path in secret_file or ()),
        *(_function_mark("--public", text) for text in public or ()),
    ]
    return tuple(dict.fromkeys(marks))


def _function_mark(flag: str, text: str) -> FunctionMark:
    option = f"{flag} {text}"
    function, _, value = (part.strip() for part in text.rpartition(":"))
    parts = _VALUE.fullmatch(value.replace(" ", ""))
    if not function or not parts:
        raise Refused(f"{option} is malformed; {_advice(text)}")
    numbers = [int(parts[name]) for name in ("argument", "size_argument") if parts[name]]
    if not all(1 <= number <= _MOST_ARGUMENTS for number in numbers):
        raise Refused(f"{option} names no argument; arguments count from 1, up to {_MOST_ARGUMENTS}")
    if len(set(numbers)) < len(numbers):
        raise Refused(f"{option} takes one argument for both the pointer and the size")
    size = int(parts["size"], 16 if "x" in parts["size"] else 10) if parts["size"] else 0
    if parts["size"] and not 1 <= size <= _LONGEST_MARK:
        raise Refused(f"{option} must have a size from 1 to {_LONGEST_MARK} bytes")
    if parts["argument"] and parts["at_return"] and not (size or parts["size_argument"]):
        raise Refused(
            f"{option} lacks a size; write {function}:arg{parts['argument']}[SIZE]@return for the bytes that the "
            f"function wrote, or {function}:return for its result"
        )
    return FunctionMark(
        option=option,
        is_secret=flag == "--secret",
        function=function,
        argument=int(parts["argument"] or RETURN_VALUE),
        size=size,
        size_argument=int(parts["size_argument"] or 0),
        at_return=bool(parts["at_return"] or not parts["argument"]),
        counts_words=parts["unit"] == "word",
    )


def _advice(text: str) -> str:
    """The forms of a mark, after the nearest one if the words of the text suggest it."""
    forms = f"write {_FORMS}, where SIZE is a number or another argN"
    function, *words = re.findall(r"\w+(?:::\w+)*", text) or [""]
    rest = " ".join(words).lower()
    numbers = [f"arg{number}" if prefix else number for prefix, number in re.findall(r"(arg)? ?(\d+)", rest)]
    if numbers:
        size = f"[{numbers[1]}]{'@return' if 'ret' in rest else ''}" if numbers[1:] else ""
        return f"did you mean {function}:arg{numbers[0].removeprefix('arg')}{size}? Otherwise {forms}"
    return f"did you mean {function}:return? Otherwise {forms}" if rest.startswith("ret") else forms


def _file_mark(path: Path) -> FileMark:
    try:
        status = path.stat()
    except OSError as error:
        raise Refused(f"--secret-file {path} cannot be found: {error.strerror}") from None
    if path.is_dir():
        raise Refused(f"--secret-file {path} is a folder; name each file")
    return FileMark(f"--secret-file {path}", status.st_dev, status.st_ino, status.st_size)


def unused_marks(runs: Sequence[Mapping[str, str | None]]) -> list[Reason]:
    """A mark must take effect in some run, though not in each: runs may call different functions."""
    used = {option for run in runs for option, complaint in run.items() if complaint is None}
    unused = {option: complaint for run in runs for option, complaint in run.items() if option not in used}
    return [Reason("unused-mark", f"{option} marked nothing: {complaint}") for option, complaint in unused.items()]


def refuse_unused(status: int | None, outcomes: MarkOutcomes) -> None:
    """For a run that marked no secret. Says why, if it ended well and had marks from outside."""
    if status == 0 and (reasons := unused_marks([outcomes])):
        raise Refused(". ".join(reason.message for reason in reasons))
