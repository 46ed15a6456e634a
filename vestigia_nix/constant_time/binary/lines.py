"""Source lines of instructions, with their inlined frames. binutils reads DWARF many times faster than Python can."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from vestigia_nix import tools
from vestigia_nix.errors import ToolFailure

_POSITION = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")


class SourceLine(NamedTuple):
    function: str | None
    file: str | None
    line: int | None


def lines_of(debug_file: Path, addresses: Collection[int]) -> dict[int, list[SourceLine]]:
    """For each address, its innermost frame first, with functions as symbols."""
    command: tools.Command = [tools.find("addr2line"), "--addresses", "--functions", "--inlines", "-e", debug_file]
    done = tools.run(command, stdin="".join(f"{address:#x}\n" for address in sorted(addresses)).encode(), timeout=600)
    if done.status is None or done.status < 0:
        raise ToolFailure(f"addr2line failed on {debug_file}")
    found: dict[int, list[SourceLine]] = {address: [] for address in addresses}
    rows = iter(os.fsdecode(done.stdout).split("\n")[:-1])
    frames: list[SourceLine] = []
    for row in rows:
        if row.startswith("0x"):
            frames = found[int(row, 16)]
        elif position := _POSITION.fullmatch(next(rows, "")):
            frames.append(SourceLine(None if row == "??" else row, os.path.normpath(position[1]), int(position[2])))
    return found
