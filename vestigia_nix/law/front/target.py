"""The machine that clang compiled for: how it lays out data, and how it passes variable arguments."""

import re
from typing import NamedTuple

from vestigia_nix.errors import Refused
from vestigia_nix.law.front.ir import Type


class Target(NamedTuple):
    triple: str
    layout: tuple[str, ...]  # The parts of LLVM's data layout, such as `i64:64`.
    pointer_size: int

    @classmethod
    def of(cls, ir: str) -> "Target":
        found = dict(re.findall(r'^target (datalayout|triple) = "(.*)"', ir[:100_000], re.MULTILINE))
        triple, layout = found.get("triple", "unknown"), tuple(found.get("datalayout", "").split("-"))
        pointer_bits = next((int(part.split(":")[1]) for part in layout if part.startswith("p:")), 64)
        if layout[0] != "e" or pointer_bits not in (32, 64):
            raise Refused(f"laws are proved for little-endian targets of 32 or 64 bits, and {triple} is not one")
        return cls(triple, layout, pointer_bits // 8)

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0]

    @property
    def family(self) -> str:
        """The architecture without its revision, as QEMU names it."""
        return re.sub(r"^i\d86$", "i386", re.sub(r"^(arm(?!64)|thumb).*", "arm", self.architecture))

    @property
    def data_model(self) -> str:
        return "ILP32" if self.pointer_size == 4 else "LLP64" if "windows" in self.triple else "LP64"

    @property
    def pointer(self) -> Type:
        """In a register, a pointer is a 64-bit offset on every target."""
        return Type("ptr", self.pointer_size, self.pointer_size, 64)

    def alignment(self, kind: str, bits: int) -> int:
        """In bytes, of an integer (`i`), a float (`f`) or a vector (`v`), with the defaults of LLVM's LangRef."""
        for part in self.layout:
            if part.startswith(f"{kind}{bits}:"):
                return int(part.split(":")[1]) // 8
        if kind == "i" and bits >= 64:
            return 4 if bits == 64 else self.alignment("i", bits // 2)
        return bits // 8
