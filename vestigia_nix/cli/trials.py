"""What `doctor` tries. A tool can be installed and still be unfit, which only using it shows."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import orjson

from vestigia_nix import tools
from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.constant_time.cpu.model import Cpu
from vestigia_nix.constant_time.differential import plugin
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.constant_time.taint import tool
from vestigia_nix.errors import MissingTool
from vestigia_nix.files import INCLUDE_DIR

Trial = tuple[str, str | None]  # What was tried, and what stood in its way.

_SECONDS = 120
_SOURCES = {
    "model.vp": "attacker[passive] principal A[generates m] principal B[] A -> B: m queries[confidentiality? m]",
    # Only a sanitizer's runtime can confirm this fault.
    "law.c": "int __VERIFIER_nondet_int(void); int main(void) { return __VERIFIER_nondet_int() + 1 == 0; }",
    "harness.c": """
        #include <stdlib.h>
        #include "vestigia.h"
        volatile char table[256];
        int main(int argc, char **argv) {
            unsigned char secret = atoi(argv[argc - 1]);
            vestigia_secret(&secret, 1);
            table[secret] = 1;
        }
    """,
}


def native() -> Iterator[Trial]:
    with tempfile.TemporaryDirectory(prefix="vestigia-") as scratch:
        for name, text in _SOURCES.items():
            Path(scratch, name).write_text(text)
        yield "protocols (verify)", _obstacle(scratch, "verify", "model.vp")
        yield "laws (prove)", _obstacle(scratch, "prove", "law.c")
        unbuilt = _build_harness(scratch)
        for instrument, verbs in (("taint", "run, check"), ("differential", "record, check")):
            arguments = ("--seeds", "2", "--only", instrument, "--", "./harness", "{seed}")
            yield f"{instrument} ({verbs})", unbuilt or _obstacle(scratch, "check", *arguments)


def foreign() -> Iterator[Trial]:
    """These look for the parts of each instrument, and run nothing."""
    for architecture in ARCHITECTURES:
        harness = Harness(Path(), architecture, (), Cpu.newest(architecture), {})
        if harness.sysroot:
            title, lack = f"taint on {architecture}", _lack_of(_find_taint, harness)
            yield title, lack and lack.removeprefix(f"{title} ")
            yield f"differential on {architecture}", _lack_of(_find_differential, harness)


def _find_taint(harness: Harness) -> None:
    harness.emulator()
    tool.require_parts(harness)


def _find_differential(harness: Harness) -> None:
    plugin.build(Path(harness.emulator()[0]))


def _lack_of(find: Callable[[Harness], None], harness: Harness) -> str | None:
    try:
        find(harness)
    except MissingTool as error:
        return str(error)
    return None


def _build_harness(folder: str) -> str | None:
    try:
        command: tools.Command = [tools.find("cc"), "-g", "-I", INCLUDE_DIR, "harness.c", INCLUDE_DIR / "vestigia.c"]
    except MissingTool as error:
        return f"not tried, for want of a compiler: {error}"
    done = tools.run([*command, "-o", "harness"], timeout=_SECONDS, cwd=folder)
    return None if done.status == 0 else f"not tried, since cc built no harness: {_told(done.stderr)}"


def _obstacle(folder: str, verb: str, *arguments: str) -> str | None:
    # A Nix wrapper sets up the import path inside this process alone.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(Path(each).absolute()) for each in sys.path)}
    command = [sys.executable, "-m", "vestigia_nix", verb, "--format", "json", "--timeout", str(_SECONDS), *arguments]
    done = tools.run(command, timeout=2 * _SECONDS, cwd=folder, env=environment)
    if not done.stdout:
        return _told(done.stderr).removeprefix("vestigia: ") or "it ended without a report"
    report = orjson.loads(done.stdout)
    doubts = "; ".join(reason["message"] for reason in report["reasons"])
    return doubts or (None if report["findings"] else "the fault went unnoticed")


def _told(stderr: bytes) -> str:
    return " ".join(stderr.decode(errors="replace").split())
