"""glibc on x86, whose own string functions are kept off the features that cannot be audited."""

import mmap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from vestigia_nix.constant_time.binary.locations import Object
from vestigia_nix.constant_time.cpu.family import Family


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
        elif _mentions(path, b"__x86_get_cpuid_feature_leaf\0"):  # Behind CPU_FEATURE_ACTIVE.
            yield f"{path.name} asks <sys/platform/x86.h> about the CPU"


def _mentions(path: Path, name: bytes) -> bool:
    with (
        suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        return data.find(name) >= 0
    return False
