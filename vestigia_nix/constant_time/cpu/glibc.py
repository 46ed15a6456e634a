"""glibc on x86, whose own string functions are kept off the features that cannot be audited."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from vestigia_nix.constant_time.binary.elf import Elf, NotElf
from vestigia_nix.constant_time.binary.locations import Object
from vestigia_nix.constant_time.cpu.family import Family

# The function behind CPU_FEATURE_ACTIVE, which is linked only into a program that calls it.
_NAME = b"__x86_get_cpuid_feature_leaf\0"
# Its code, for a static program that is stripped. It compares the leaf with a small limit, and then returns the address
# of that leaf's record. Records have 32 bytes and begin at offset 20, so: `shl $5`, then `lea 20(...)` or `add $20`.
_BOUNDS_CHECK = re.compile(rb"\x83[\xf8-\xff][\x06-\x1f]")
_RECORD_ADDRESS = re.compile(rb"\xc1[\xe0-\xe7]\x05.{0,16}?(?:\x8d\x44.|\x83\xc0)\x14.{0,12}?\xc3", re.DOTALL)


def with_tunables(environment: Mapping[str, str], family: Family) -> dict[str, str]:
    if not family.hidden_from_glibc:
        return dict(environment)
    tunables = dict(each.partition("=")[::2] for each in environment.get("GLIBC_TUNABLES", "").split(":") if each)
    # Up to version 2.32, the names had a suffix.
    hidden = [f"-{name}{suffix}" for name in family.hidden_from_glibc for suffix in ("", "_Usable")]
    tunables["glibc.cpu.hwcaps"] = ",".join(filter(None, [tunables.get("glibc.cpu.hwcaps"), *hidden]))
    return {**environment, "GLIBC_TUNABLES": ":".join(map("=".join, tunables.items()))}


def dispatch_through_glibc(paths: Iterable[str]) -> Iterator[str]:
    """How any of these objects may choose AVX-512 by asking glibc, which would then tell it that there is none."""
    for path in sorted({Path(path) for path in paths if path and not Object(path).is_runtime}):
        folder = path.parents[2] if path.parent.parent.name == "glibc-hwcaps" else path.parent
        if (folder / "glibc-hwcaps/x86-64-v4" / path.name).exists():
            yield f"{path.name} has another build in glibc-hwcaps/x86-64-v4"
        elif _asks_glibc(path):
            yield f"{path.name} asks <sys/platform/x86.h> about the CPU"


def _asks_glibc(path: Path) -> bool:
    try:
        elf = Elf(path)
    except (OSError, NotElf):
        return False
    if elf.content.find(_NAME) >= 0:
        return True
    if elf.content.find(b"glibc.cpu.hwcaps\0") < 0:  # glibc is not linked into it.
        return False
    return any(
        _BOUNDS_CHECK.search(code, max(0, found.start() - 48), found.end())
        for code in map(elf.bytes_of, elf.code)
        for found in _RECORD_ADDRESS.finditer(code)
    )
