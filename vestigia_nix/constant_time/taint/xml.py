"""Reads memcheck's XML (protocol 4 and later), a piece at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from vestigia_nix.errors import Refused

# valgrind copies the harness's arguments into the XML without escaping control characters.
_PRINTABLE = bytes(byte if byte >= 32 or byte in b"\t\n\r" else ord("?") for byte in range(256))
_UNCLOSED = re.compile("</?still_reachable>")  # By valgrind 3.26.


class Frame(NamedTuple):
    address: int  # For a caller, the last byte of its call.
    object: str
    function: str | None
    file: str | None
    line: int | None


@dataclass(slots=True)
class Error:
    kind: str
    what: str
    stack: tuple[Frame, ...]
    origin: str  # What memcheck adds, which with origin tracking says where an undefined value came from.


@dataclass
class Output:
    version: str | None = None
    program: str = ""
    arguments: list[str] = field(default_factory=list)
    errors: list[Error] = field(default_factory=list)
    fatal_signal: int | None = None
    is_finished: bool = False


def _sections(path: Path) -> Iterator[Element]:
    builder = TreeBuilder()
    document = builder.start("document", {})  # A handle on the growing tree, without a callback for each element.
    parser = XMLParser(target=builder)
    try:
        with path.open("rb") as stream:
            while chunk := stream.read(1 << 16) + stream.readline(1 << 16):
                text = _UNCLOSED.sub("", chunk.translate(_PRINTABLE).decode("utf-8-sig", "replace"))
                parser.feed(text if len(document) else text.lstrip())
                for root in document:
                    if root.tag != "valgrindoutput":
                        raise Refused(f"{path} is XML, but not valgrind's")
                    yield from root[:-1]
                    del root[:-1]
        parser.close()
    except ParseError as error:
        raise Refused(f"{path} is truncated, or is not memcheck's XML ({error})") from None
    yield from document[0]


@cache
def _joined(folder: str, name: str) -> str:
    return str(Path(folder, name))


class _Stacks:
    """Makes each distinct frame once: a large file repeats a few of them a million times."""

    def __init__(self) -> None:
        self._frames: dict[tuple[str | None, ...], Frame] = {}

    def read(self, stack: Element | None) -> tuple[Frame, ...]:
        if stack is None or not len(stack):
            return (Frame(0, "", None, None, None),)
        frames = list(map(self._frame, stack))
        # Inlined frames repeat the address. The line is the innermost one's, the function the outermost one's.
        while len(frames) > 1 and frames[0].address == frames[1].address:
            frames[:2] = [frames[0]._replace(function=frames[1].function)]
        return tuple(frames)

    def _frame(self, element: Element) -> Frame:
        key = element.findtext("ip"), element.findtext("obj"), element.findtext("fn")
        if key not in self._frames:
            name, line = element.findtext("file"), element.findtext("line")
            file = _joined(element.findtext("dir", ""), name) if name else None
            self._frames[key] = Frame(int(key[0] or "", 16), key[1] or "", key[2], file, int(line) if line else None)
        return self._frames[key]


def read_xml(path: Path) -> Output:
    try:
        return _read(path)
    except ValueError as error:
        raise Refused(f"{path} is not memcheck's XML ({error})") from None


def _read(path: Path) -> Output:
    output, stacks, tool = Output(), _Stacks(), None
    for section in _sections(path):
        if section.tag == "error" and not (kind := section.findtext("kind", "")).startswith("Leak_"):
            what = section.findtext("what") or section.findtext("xwhat/text") or kind
            origin = " ".join([element.text or "" for element in section.findall("auxwhat")])
            output.errors.append(Error(kind, what, stacks.read(section.find("stack")), origin))
        elif section.tag == "protocoltool":
            tool = section.text
        elif section.tag == "preamble":
            output.version = next(iter(re.findall(r"Valgrind-(\S+)", " ".join(section.itertext()))), None)
        elif section.tag == "args":
            output.program = section.findtext("argv/exe", "")
            output.arguments = [argument.text or "" for argument in section.iterfind("argv/arg")]
        elif section.tag == "status":
            output.is_finished = section.findtext("state") == "FINISHED"
        elif section.tag == "fatal_signal":
            output.fatal_signal = int(section.findtext("signo", ""))
    if tool != "memcheck":
        raise Refused(f"{path} was written by valgrind's {tool or 'core'}, not by memcheck")
    if not output.is_finished:
        raise Refused(f"{path} is truncated: it ends before the run did")
    return output
