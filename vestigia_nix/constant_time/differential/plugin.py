"""Builds the QEMU plugin on first use, against the header of the QEMU that will load it."""

import hashlib
import os
import shlex
import tempfile
import threading
from pathlib import Path

from vestigia_nix import files, tools
from vestigia_nix.errors import MissingTool

_SOURCE = Path(__file__).resolve().parents[2] / "qemu-plugin"
_building = threading.Lock()


def build(qemu: Path) -> Path:
    if given := os.environ.get("VESTIGIA_PLUGIN"):
        return Path(given)
    header = qemu.resolve().parents[1] / "include/qemu-plugin.h"
    if not header.exists():
        raise MissingTool(f"{qemu} has no {header}, so it loads no plugins: {tools.TOOLS['qemu-x86_64'].remedy}")
    key = hashlib.sha256(b"".join(path.read_bytes() for path in (header, *sorted(_SOURCE.glob("*.[ch]")))))
    plugin = files.cache_dir() / f"plugin-{key.hexdigest()[:16]}.so"
    with _building:
        if not plugin.exists():
            files.replace(plugin, _compile(header))
    return plugin


def _compile(header: Path) -> bytes:
    glib = tools.run([tools.find("pkg-config"), "--cflags", "glib-2.0"], timeout=60)
    if glib.status != 0:
        raise MissingTool("the QEMU plugin needs glib's headers: install the package libglib2.0-dev")
    with tempfile.TemporaryDirectory(prefix="vestigia-") as scratch:
        output = Path(scratch, "plugin.so")
        flags = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", *shlex.split(os.fsdecode(glib.stdout))]
        done = tools.run(
            [tools.find("cc"), *flags, "-I", header.parent, *sorted(_SOURCE.glob("*.c")), "-o", output], timeout=600
        )
        if done.status != 0:
            errors = [line for line in done.stderr.decode(errors="replace").splitlines() if "error" in line]
            raise MissingTool(f"the QEMU plugin does not build against {header}: {''.join(errors[:1])}")
        return output.read_bytes()
