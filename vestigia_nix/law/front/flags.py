"""Each source file's compiler flags, from the user and from a JSON compilation database (compile_commands.json)."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import orjson

from vestigia_nix import files
from vestigia_nix.errors import Refused

_WITH_PATH = ("-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-isysroot", "--sysroot")
_SKIPPED_WITH_WORD = ("-o", "-x", "-MF", "-MT", "-MQ", "-Xlinker", "-Xassembler", "-Xclang", "-mllvm", "--param")
# The flags that can change what C means. The others only choose outputs and warnings.
_MEANINGFUL = re.compile(r"-[fmO].*|--?std=.*|--target=.*|-ansi|-pthread|-nostdinc|-undef|-Wno-(implicit|int-conv).*")
_INSTRUMENTS = re.compile(r"-f(plugin|pass-plugin|profile|coverage|test-coverage|lto|syntax-only|instrument).*")
_DRIVER = r"(?:g?cc|[cg]\+\+|clang(?:\+\+)?)(?:-[\d.]+|-posix|-win32)*"
_NATIVE_COMPILER = re.compile(rf"(?:musl-)?{_DRIVER}")
_CROSS_COMPILER = re.compile(rf"(\w+(?:-\w+){{1,3}})-{_DRIVER}(?:\.exe)?")
_LAUNCHER = re.compile(r"s?ccache|distcc|icecc|env|\w+=.*")
_INCLUDED_SOURCE = re.compile(r'^\s*#\s*include\s*["<](.*\.c)[">]', re.MULTILINE)


class _Entry(NamedTuple):
    directory: Path
    file: Path
    command: list[str]


def from_database(database: Path, sources: Sequence[Path], given_flags: Sequence[str]) -> dict[Path, list[str]]:
    """A source that the project does not build, such as the law, takes the flags of the code that it tests."""
    files.inputs.add(database)
    given_target = [flag for flag in given_flags if flag.startswith("--target=")]
    entries = [entry._replace(command=entry.command + given_target) for entry in _read(database)]
    own = {source: flags for source in sources if (flags := _flags_for(source.resolve(), entries)) is not None}
    found = dict(own)
    for source in (source for source in sources if source not in own):
        names = _INCLUDED_SOURCE.findall(source.read_text(encoding="utf-8-sig", errors="replace"))
        included = (_flags_for(_beside(source, name), entries) for name in names)
        borrowed = next((flags for flags in (*included, *own.values()) if flags is not None), None)
        if borrowed is None:
            borrowed = _common_flags(database, entries)
        found[source] = borrowed
    return found


def _beside(source: Path, name: str) -> Path:
    return (source.parent / name).resolve() if (source.parent / name).exists() else Path(name)


def _common_flags(database: Path, entries: list[_Entry]) -> list[str]:
    choices = {tuple(_flags(entry, Path("/"), Path("/"))) for entry in entries}
    if len(choices) != 1:
        raise Refused(
            f"{database} has no entry for the source files or for a C file that the law includes;"
            " name one of the project's files after the law, or give its flags with --cflag"
        )
    return list(choices.pop())


def _read(database: Path) -> list[_Entry]:
    try:
        entries = []
        for entry in orjson.loads(database.read_text(encoding="utf-8-sig")):
            directory = (database.parent / entry["directory"]).resolve()
            command = entry["arguments"] if "arguments" in entry else shlex.split(entry["command"])
            entries.append(_Entry(directory, (directory / entry["file"]).resolve(), [str(word) for word in command]))
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(
            f"{database} is not a compilation database, a JSON list of each file's directory and command: {error}"
        ) from None
    return entries


def _flags_for(source: Path, entries: list[_Entry]) -> list[str] | None:
    """A checkout may have moved since it was configured, so files are matched by the ends of their paths."""

    def shared_parts(entry: _Entry) -> int:
        if source.is_absolute() and entry.file != source and entry.file.exists():
            return 0  # It is still there, and is another file.
        pairs = list(zip(source.parts[::-1], entry.file.parts[::-1], strict=False))
        return next((at for at, (mine, theirs) in enumerate(pairs) if mine != theirs), len(pairs))

    shared = max(map(shared_parts, entries), default=0)
    choices = set()
    for entry in (entry for entry in entries if shared and shared_parts(entry) == shared):
        moved = source.is_absolute() and entry.file != source
        old, new = (entry.file.parents[shared - 1], source.parents[shared - 1]) if moved else (Path("/"), Path("/"))
        choices.add(tuple(_flags(entry, old, new)))
    # libtool and CMake build a file once for a shared library and once for a static one.
    if len({tuple(f for f in flags if not re.search(r"PI[CE]$|_EXPORTS$", f)) for flags in choices}) > 1:
        raise Refused(
            f"the compilation database builds {source} with several sets of flags; keep the one entry that you mean"
        )
    return list(min(choices)) if choices else None


def _flags(entry: _Entry, old_root: Path, new_root: Path) -> list[str]:
    flags = list(_meaningful(entry, old_root, new_root))
    has_target = any(flag.startswith("--target=") for flag in flags)
    return flags if has_target else _implied_target(entry) + flags


def _implied_target(entry: _Entry) -> list[str]:
    """The flag for the machine that the compiler's name implies. A guess could give `long` the wrong width."""
    names = (PureWindowsPath(word).name for word in entry.command)  # It splits at either kind of slash.
    compiler = next((name for name in names if not _LAUNCHER.fullmatch(name)), "")
    if cross := _CROSS_COMPILER.fullmatch(compiler):
        return [f"--target={cross[1]}"]
    if _NATIVE_COMPILER.fullmatch(compiler) and {"-arch", "-mthumb"}.isdisjoint(entry.command):
        return []
    raise Refused(
        f"the compilation database builds {entry.file.name} with `{compiler}`, and does not show for which machine;"
        " name that, as in --cflag=--target=thumbv7m-none-eabi"
    )


def _meaningful(entry: _Entry, old_root: Path, new_root: Path) -> Iterator[str]:
    words = iter(entry.command)
    for word in words:
        option = next((option for option in _WITH_PATH if word.startswith(option)), None)
        if option:
            path = (entry.directory / (word.removeprefix(option).removeprefix("=") or next(words, ""))).resolve()
            path = new_root / path.relative_to(old_root) if path.is_relative_to(old_root) else path
            yield from (option, str(path))
        elif word == "-target":
            yield "--target=" + next(words, "")
        elif word in ("-D", "-U"):
            yield word + next(words, "")
        elif word in _SKIPPED_WITH_WORD:
            next(words, None)
        elif word.startswith("@"):
            given = shlex.split((entry.directory / word[1:]).read_text())
            yield from _meaningful(entry._replace(command=[w for w in given if w[:1] != "@"]), old_root, new_root)
        elif word.startswith("-Wp,"):
            yield from (part for part in word.split(",") if part.startswith(("-D", "-U")))
        elif word.startswith(("-D", "-U")) or (_MEANINGFUL.fullmatch(word) and not _INSTRUMENTS.fullmatch(word)):
            yield word
