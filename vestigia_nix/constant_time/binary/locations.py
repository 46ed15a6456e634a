"""Where an instruction is, in terms that stay the same from run to run."""

from typing import NamedTuple

_RUNTIME = ("libc.", "libc-", "libm.", "libm-", "libpthread", "libgcc_s", "libstdc++", "libc++", "ld-", "vgpreload_")


class Object(NamedTuple):
    path: str  # Empty for code that no file holds.
    digest: str | None = None  # Unknown for memcheck XML made elsewhere.
    is_program: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2] or "(anonymous)"

    @property
    def is_runtime(self) -> bool:
        """Whether it is a part of the C or C++ runtime, which works on its callers' behalf."""
        return not self.is_program and self.name.startswith(_RUNTIME)


class Location(NamedTuple):
    object: Object
    offset: int  # The address in the file. In an object without a digest, the address at run time.
    # What valgrind said, for when the file can no longer be read.
    function: str | None = None
    file: str | None = None
    line: int | None = None
    is_tail_call: bool = False  # For a caller: it left by a jump, and `offset` is where that jump ends.


# An instruction, then the return address of each of its callers.
Stack = tuple[Location, ...]
