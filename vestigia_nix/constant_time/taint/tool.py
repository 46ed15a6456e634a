"""Builds our valgrind tool on first use, against the static libraries of a stock valgrind."""

import hashlib
import os
import re
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from vestigia_nix import files, tools
from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.errors import MissingTool

_SOURCE = Path(__file__).resolve().parents[2] / "valgrind-tool"
_building = threading.Lock()


class Valgrind(NamedTuple):
    """An installation, in the order of build.sh's arguments."""

    platform: str
    load_address: str
    headers: Path
    libraries: Path


def _prefix_for(harness: Harness) -> Path:
    if not harness.sysroot:
        return tools.find("valgrind").resolve().parents[1]
    given = os.environ.get(f"VESTIGIA_VALGRIND_LIB_{harness.architecture.upper()}")  # PREFIX/libexec/valgrind
    return Path(given).absolute().parent.parent if given else harness.sysroot / "usr"


def _valgrind_for(harness: Harness) -> Valgrind:
    prefix, platform = _prefix_for(harness), ARCHITECTURES[harness.architecture].valgrind
    for pattern in ("lib*/pkgconfig/valgrind.pc", "lib/*/pkgconfig/valgrind.pc"):
        for description in sorted(prefix.glob(pattern)):
            # Its own paths are wrong in a sysroot.
            headers, libraries = prefix / "include/valgrind", description.parents[1] / "valgrind"
            address = re.search(r"^valt_load_address=(\w+)", description.read_text(), re.MULTILINE)
            if address and (libraries / f"libcoregrind-{platform}.a").exists() and (headers / "libvex.h").exists():
                return Valgrind(platform, address[1], headers, libraries)
    if harness.sysroot:
        variable = f"VESTIGIA_SYSROOT_{harness.architecture.upper()}"
        remedy = f"unpack its packages valgrind and libc6 into a folder, and set {variable} to it"
    else:
        remedy = "install them (Fedora: valgrind-devel and valgrind-tools-devel), or use the Nix package"
    raise MissingTool(
        f"taint on {harness.architecture} needs valgrind's headers and libcoregrind-{platform}.a, "
        f"which are not under {prefix}: {remedy}"
    )


def require_parts(harness: Harness) -> None:
    """Raises MissingTool unless build() has all that it needs for a foreign harness."""
    if not os.environ.get(ARCHITECTURES[harness.architecture].variable("TAINT")):
        _valgrind_for(harness)
        tools.find(f"cc-{harness.architecture}")


def build(harness: Harness) -> Path:
    """The tool for this harness's architecture. It is a static program that needs nothing else of valgrind."""
    if given := os.environ.get(f"VESTIGIA_TAINT_{harness.architecture.upper()}"):
        return Path(given)
    valgrind = _valgrind_for(harness)
    core = (valgrind.libraries / f"libcoregrind-{valgrind.platform}.a").stat()
    key = hashlib.sha256(repr((valgrind, core.st_size, core.st_mtime_ns)).encode())
    for path in sorted(_SOURCE.iterdir()):
        key.update(path.read_bytes())
    tool = files.cache_dir() / f"taint-{valgrind.platform}-{key.hexdigest()[:16]}"
    with _building:
        if not tool.exists():
            _compile(valgrind, tools.find(f"cc-{harness.architecture}" if harness.sysroot else "cc"), tool)
    return tool


def _compile(valgrind: Valgrind, compiler: Path, tool: Path) -> None:
    try:
        tool.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".building-", dir=tool.parent)
    except OSError as error:
        remedy = "set XDG_CACHE_HOME to a folder that can be written"
        raise MissingTool(f"the taint tool cannot be kept in {tool.parent} ({error.strerror}): {remedy}") from None
    with scratch:
        output = Path(scratch.name, "tool")
        done = tools.run(["/bin/sh", _SOURCE / "build.sh", output, *valgrind, compiler], timeout=600)
        if done.status != 0:
            said = done.stderr.decode(errors="replace").splitlines()
            cause = next((line for line in said if "error" in line or "undefined" in line), "".join(said[-1:]))
            raise MissingTool(f"the taint tool does not build against the valgrind in {valgrind.libraries}: {cause}")
        output.replace(tool)
