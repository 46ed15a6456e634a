"""Where functions begin, by which both instruments tell a tail call from any other jump.

A tail call is a jump from a function to the start of another, to one of the linker's stubs, or to another object.
"""

import re
from functools import cache
from pathlib import Path

from vestigia_nix.constant_time.binary.elf import Elf, NotElf
from vestigia_nix.constant_time.binary.locations import Object

# The rarely run part of a function, which the compiler keeps elsewhere and enters by a jump.
_COLD = re.compile(rb"\.cold(\.\d+)?$")


@cache
def regions_of(path: Path) -> list[int]:
    """Divides the code into functions and tables of stubs. Each region reaches to the next one.

    A region is twice its offset in the file, plus 1 for stubs. The C runtime has none, as chains leave out its frames.
    """
    if Object(str(path)).is_runtime:
        return []
    try:
        elf = Elf(path)
    except (OSError, NotElf):
        return []
    from vestigia_nix.constant_time.binary.symbols import symbols_of

    symbols = symbols_of(path)
    starts = {*elf.function_starts, *(start for start, _, _ in symbols.functions)}
    starts -= {start for start, _, name in symbols.functions if b".cold" in name and _COLD.search(name)}
    starts.update(segment.address for segment in elf.code)
    starts.update(table.stop for table in symbols.stubs)
    for table in symbols.stubs:
        starts.difference_update(table)
    regions = [2 * start for start in starts] + [2 * table.start + 1 for table in symbols.stubs if table]
    return sorted(
        region + 2 * (segment.file_offset - segment.address)
        for segment in elf.code
        for region in regions
        if 0 <= region // 2 - segment.address < segment.size
    )
